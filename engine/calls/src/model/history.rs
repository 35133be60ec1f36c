//! The end of the conversation, loaded as the call leaves.

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_core::call::{Failure, History, Image, PromptMessage};

use crate::caller::CallContext;

/// Each costs about as much as a page of text, on every turn that shows it.
const MAX_IMAGES: usize = 4;

/// Hosted models take 5 MB of base64 at the least.
const MAX_IMAGE_BYTES: usize = 3_750_000;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/webp", "image/gif"];

#[derive(Clone)]
pub(super) struct Line {
    pub from_user: bool,
    pub text: String,
    /// A `data:` URL for each picture that can be shown.
    pub images: Vec<Option<String>>,
    pub is_document: bool,
}

impl Line {
    pub fn user(text: &str) -> Self {
        Self { from_user: true, text: text.to_owned(), images: Vec::new(), is_document: false }
    }
}

/// Oldest first.
pub(super) async fn load(
    history: &History,
    with_images: bool,
    context: &dyn CallContext,
) -> Result<Vec<Line>, Failure> {
    let messages = match history {
        History::Hidden => Vec::new(),
        History::LatestImages => latest_images(context.transcript(MAX_IMAGES).await?),
        History::Transcript => context.transcript(History::MAX_MESSAGES).await?,
        History::Rewritten(messages) => messages.clone(),
    };
    let mut room = if with_images { MAX_IMAGES } else { 0 };
    let mut lines = Vec::with_capacity(messages.len());
    for said in messages.into_iter().rev().filter(|said| !said.content.is_empty() || !said.images.is_empty()) {
        let mut images = Vec::new();
        for image in &said.images {
            let url = if said.from_user && room > 0 { data_url(image, context).await? } else { None };
            room -= usize::from(url.is_some());
            images.push(url);
        }
        lines.push(Line { from_user: said.from_user, text: said.content, images, is_document: said.is_document });
    }
    lines.reverse();
    Ok(lines)
}

fn latest_images(transcript: Vec<PromptMessage>) -> Vec<PromptMessage> {
    let latest = transcript.into_iter().rev().skip_while(|said| !said.from_user).take_while(|said| said.from_user);
    let images = latest.fold(Vec::new(), |later, said| [said.images, later].concat());
    vec![PromptMessage { from_user: true, images, ..PromptMessage::default() }]
}

async fn data_url(image: &Image, context: &dyn CallContext) -> Result<Option<String>, Failure> {
    if !IMAGE_TYPES.contains(&image.media_type.as_str()) || image.size > MAX_IMAGE_BYTES as u64 {
        return Ok(None);
    }
    let bytes = context.attachment(image.id).await?.filter(|bytes| bytes.len() <= MAX_IMAGE_BYTES);
    Ok(bytes.map(|bytes| format!("data:{};base64,{}", image.media_type, BASE64_STANDARD.encode(bytes))))
}

//! The `files` of a `send` or a `terminal`.

use baton_expr::Expression;
use serde_json::Value;

use crate::{
    chat::Attachment,
    ids, limits,
    pipeline::{Fault, Visit},
};

const NAME_CHARACTERS: usize = 200;

/// One file, or a list of them. `nil` is none.
pub(super) fn evaluate(files: Option<&Expression>, visit: &Visit) -> Result<Vec<Attachment>, Fault> {
    let files = match files.map(|files| files.evaluate(visit)).transpose()? {
        Some(Value::Array(files)) => files,
        other => other.into_iter().collect(),
    };
    let files = files.into_iter().filter(|file| !file.is_null()).map(read).collect::<Result<Vec<_>, _>>()?;
    if files.len() > limits::REPLY_FILES {
        return Err(Fault(format!("a message can have at most {} files", limits::REPLY_FILES)));
    } else if files.iter().filter_map(|file| file.text.as_ref()).map(String::len).sum::<usize>()
        > limits::MADE_FILE_BYTES
    {
        return Err(Fault(format!(
            "the files that a pipeline makes can have {} MiB together",
            limits::MADE_FILE_BYTES >> 20
        )));
    }
    Ok(files)
}

fn read(mut file: Value) -> Result<Attachment, Fault> {
    baton_text::clean_value(&mut file);
    let name = file["name"]
        .as_str()
        .map(|name| name.trim().replace(['/', '\\', '\r', '\n'], "_"))
        .filter(|name| !name.is_empty());
    let name = name.map(|name| baton_text::shorten(&name, NAME_CHARACTERS));
    match (name, serde_json::from_value::<Attachment>(file.clone()), &file["text"]) {
        (Some(name), Ok(kept), _) => Ok(Attachment { name, text: None, unread: None, ..kept }),
        (Some(name), _, text) if !text.is_null() => {
            // Telegram takes no empty file.
            let text = Some(baton_text::plain(text)).filter(|text| !text.is_empty()).unwrap_or("\n".into());
            let (id, size) = (ids::derive(&["made file", &name, &text]), text.len() as u64);
            Ok(Attachment {
                id,
                name,
                media_type: "text/plain".into(),
                size,
                text: Some(text),
                ..Attachment::default()
            })
        }
        _ => Err(Fault(format!(
            "`files` must give attachments or `{{name, text}}`, which is also how a download that is text or JSON is sent; not {}",
            baton_text::shorten(&file.to_string(), 60)
        ))),
    }
}

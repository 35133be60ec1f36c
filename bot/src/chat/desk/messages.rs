//! A message: a step in a form, a comment on a card, a word to the bot, or nothing of ours.

use std::sync::Arc;

use baton_engine::{
    ConversationId, TaskId,
    chat::{Content, RepliedTo, Utterance},
    delivery::Subject,
    task::TaskAction,
    text::clean,
};

use super::{Arguments, Desk, Origin, RemoteFile};
use crate::chat::{action::Action, retry::insist, text::Document};

/// An album's parts come together, so few need to be remembered.
const ALBUMS: usize = 256;
/// A message with such a link is a secret, which no run may be told of.
const SIGN_IN_PATH: &str = "/sign-in/link/";

pub struct Heard {
    pub origin: Origin,
    /// Without the mention of the bot.
    pub text: String,
    pub mentions_bot: bool,
    pub replied: Option<Replied>,
    pub files: Vec<RemoteFile>,
    pub album: Option<String>,
}

pub struct Replied {
    pub id: String,
    pub text: String,
    pub is_ours: bool,
    /// The data of its first button.
    pub button: Option<String>,
}

enum About {
    Task(TaskId),
    Message(ConversationId, i64),
    /// A question of a form that is over, or is somebody else's.
    Form,
}

impl Desk {
    pub async fn hear(self: &Arc<Self>, heard: Heard) {
        // Pasted on Discord, the command is plain text, and its code must not reach a pipeline.
        if let ["/link", code] = heard.text.split_whitespace().take(3).collect::<Vec<_>>()[..]
            && (self.is_addressed(&heard) || self.is_listed(&heard.origin.speaker.chat))
        {
            return self.typed_command(heard.origin.clone(), "link", Arguments::Line(code.to_owned())).await;
        }
        if self.take_as_form_answer(&heard).await {
            return;
        }
        let outcome = match self.about(&heard).await {
            Some(About::Task(task)) => self.comment_by_reply(&heard, task).await,
            Some(About::Message(conversation, seq)) => self.pass_on(&heard, Some((conversation, seq))).await,
            Some(About::Form) => return self.answer(&heard.origin, Document::markdown(&self.phrases().stale_button)),
            None => self.pass_on(&heard, None).await,
        };
        if let Err(error) = outcome {
            self.answer(&heard.origin, Document::plain(&self.explain(error)));
        }
    }

    /// What the message replies to, if that is the bot's.
    async fn about(&self, heard: &Heard) -> Option<About> {
        let replied = heard.replied.as_ref().filter(|replied| replied.is_ours)?;
        // A card says what it is, even in the moment before it has been noted down.
        match replied.button.as_ref().and_then(|data| data.parse().ok()) {
            Some(Action::Task(task, _)) => return Some(About::Task(task)),
            Some(Action::Step { .. }) => return Some(About::Form),
            _ => {}
        }
        let chat = self.outlet.platform.as_sent_to(&heard.origin.speaker.chat);
        match insist(|| self.delivery().subject_of(&chat, &replied.id)).await.ok()?? {
            (_, Subject::Card(task) | Subject::Notice(task, _)) => Some(About::Task(task)),
            (conversation, Subject::Message(seq)) => Some(About::Message(conversation, seq)),
            (_, Subject::Draft(_)) => None,
        }
    }

    /// Whatever it says, a reply to a card decides nothing.
    async fn comment_by_reply(&self, heard: &Heard, task: TaskId) -> baton_engine::Result<()> {
        let (origin, comment) = (&heard.origin, TaskAction::Comment(heard.text.clone()));
        insist(|| self.engine().act_once(task, origin.actor(), comment.clone(), Some(origin.once()))).await?;
        self.answer(origin, Document::markdown(&self.phrases().commented_by_reply));
        self.decline_files(origin, &heard.files);
        Ok(())
    }

    async fn pass_on(&self, heard: &Heard, replied: Option<(ConversationId, i64)>) -> baton_engine::Result<()> {
        let origin = &heard.origin;
        let mut incoming = self.incoming(origin, Content::Message(Utterance::default()));
        let conversation = incoming.speaker.conversation();
        let seq = replied.filter(|(of, _)| *of == conversation).map(|(_, seq)| seq);
        let quoted = heard.replied.as_ref().filter(|replied| !replied.text.contains(SIGN_IN_PATH));
        let mut utterance = Utterance {
            text: heard.text.clone(),
            addressed: self.is_addressed(heard),
            replied_to: quoted.map(|replied| RepliedTo { text: clean(replied.text.clone()), seq }),
            attachments: Vec::new(),
            in_album: heard.album.is_some(),
        };
        if !utterance.addressed && !self.is_listed(&incoming.speaker.chat) {
            utterance.addressed = insist(|| self.delivery().is_listening(conversation, origin.sent_at)).await?;
        }
        incoming.content = Content::Message(utterance.clone());
        // A message over its user's limit is handed on bare, for the engine to say so.
        if self.engine().would_receive(&incoming) {
            self.fetch_roles(origin, &mut incoming).await;
            utterance.attachments = self.keep_files(conversation, &incoming.id, &heard.files).await?;
            incoming.content = Content::Message(utterance);
            if !origin.is_direct {
                insist(|| self.delivery().set_anchor(conversation, Some(&origin.id))).await?;
            }
        }
        insist(|| self.engine().receive(incoming.clone())).await.map(drop)
    }

    fn is_addressed(&self, heard: &Heard) -> bool {
        let plainly =
            heard.origin.is_direct || heard.mentions_bot || heard.replied.as_ref().is_some_and(|it| it.is_ours);
        let Some(album) = heard.album.as_ref().filter(|_| !heard.origin.is_direct) else { return plainly };
        let mut albums = self.addressed_albums.lock();
        if plainly {
            albums.push_front(album.clone());
            albums.truncate(ALBUMS);
        }
        albums.contains(album)
    }
}

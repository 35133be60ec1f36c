//! The bot's own fixed phrases, each of which the configuration can reword.

mod languages;
mod wording;

pub(crate) use self::wording::{ENGLISH, Phrase};
pub use self::{languages::Phrasebook, wording::Wording};

macro_rules! phrases {
    ($($name:ident: $text:literal,)*) => {
        #[derive(Clone, Debug)]
        pub struct Phrases {
            $(pub $name: String,)*
        }

        impl Default for Phrases {
            fn default() -> Self {
                Self { $($name: $text.into(),)* }
            }
        }

        impl Phrases {
            const NAMES: &[&str] = &[$(stringify!($name)),*];

            fn reword(&mut self, name: &str, text: String) -> Option<()> {
                *match name {
                    $(stringify!($name) => &mut self.$name,)*
                    _ => return None,
                } = text;
                Some(())
            }
        }
    };
}

phrases! {
    task_opened: "I've passed this to the team, and will answer here when they have decided.",
    takeover_began: "I've asked a person to join. They will answer you here.",
    takeover_ended: "You're talking to the bot again.",
    team_away: "The team is away just now, and is back on {day} at {time}.",
    ticket_opening: "I'm opening a ticket for you.",
    ticket_is_at: "Your ticket is here: {link}",
    ticket_opened: "This is your ticket. Only you and the team can read it, and /close closes it.",
    ticket_exists: "You have an open ticket for this already. {link}",
    ticket_closed: "This ticket is closed.",
    ticket_transcript: "Your ticket is closed, and here is its transcript. How did we do?",
    ticket_reopened: "This ticket has been reopened.",
    no_ticket: "There is no open ticket here.",
    which_request: "You have several requests open in this chat, so I haven't passed that on. Please send it as a reply to a message of the one that you mean.",
    no_thread: "I can't use a thread for your ticket, so it goes on here, by direct message.",
    open_direct_chat: "I'll answer you in private. Please open a chat with me first.",
    rated: "Thank you.",
    panel: "Press a button to begin.",
    file_too_large: "The file {name} is too large for {platform}.",
    relay_thread: "What is written here is a private note. /reply sends to the user.",
    relay_withheld: "There is a new message, which is only in the inbox:",
    reply_nowhere: "Use /reply in a live chat's thread, or as a reply to its card.",
    reply_not_edited: "The user does not get an edit. Send another /reply.",
    note_has_no_files: "A note cannot have files, so I haven't kept that one. /reply sends a file to the user.",
    reply_text: "What the user is sent, or /NAME for a saved reply",
    rejected: "Sorry, this request was declined.",
    failed: "Sorry, something went wrong on our side, and I couldn't finish this.",
    timed_out: "Sorry, this took too long, so I've closed it.",
    status_idle: "Nothing is in progress.",
    status_working: "I'm working on it.",
    status_asking: "I'm waiting for your answer.",
    status_task: "Your request is with the team, who can read what you write here. /cancel withdraws it, and /new starts on something else.",
    status_waiting: "Your request is still in progress. /cancel withdraws it, and /new starts on something else.",
    status_takeover: "A person has this conversation, and will answer you here.",
    cancelled: "Cancelled.",
    cancelled_by_staff: "The team has cancelled this request.",
    nothing_to_cancel: "There is nothing to cancel.",
    started_afresh: "Starting afresh. Anything that is still waiting carries on, and will be answered here.",
    command_started: "On it.",
    already_in_progress: "This is in progress already. I've added your request to it.",
    no_support: "There is nobody to call here.",
    unknown_command: "I don't know that command. /help lists them.",
    nothing_listens: "I don't answer messages here. /help lists what I can do.",
    not_allowed: "Sorry, you don't have access to this.",
    too_many_messages: "That's too many messages at once. Please wait a minute, and send again what is still unanswered.",
    too_many_tasks: "You have too many open requests. Please wait for an answer, or /cancel one.",
    allowance_spent: "You have reached today's limit for the assistant. It starts again at 00:00 UTC.",
    stale_button: "This question is no longer open, or was not meant for you.",
    edit_passed_on: "The team can see your edit.",
    edit_too_late: "I had read that message before you edited it. To have me act on the change, please send it as a new message.",
    file_missing: "I haven't kept {name}: {reason}.",
    file_over_size: "it is larger than {limit} MiB",
    file_over_quota: "one account's files may take up {limit} MiB in all",
    file_no_room: "the bot has no room for more files",
    file_not_downloaded: "it could not be downloaded: {reason}",
    file_too_slow: "it could not be downloaded in time",
    file_not_here: "it is not a file of this conversation",
    file_unread: "I have kept {name}, but {reason}.",
    file_has_no_text: "it has no text that can be read, as with a scan or a silent recording",
    file_unreadable: "it could not be read. It may be damaged or have a password",
    file_not_transcribed: "it could not be turned into text just now",
    file_not_utf8: "I cannot read its encoding. Please save it as UTF-8",
    file_page_has_no_text: "page {page} has no text that can be read",
    link_code_wrong: "That code is wrong or has expired. Get a new one from your profile.",
    too_many_attempts: "Too many attempts. Try again in 15 minutes.",
    file_cut: "only its beginning is read, since it is so long",
    answer_yes: "yes",
    answer_no: "no",
    invalid_answer: "{label} {reason}.",
    answer_required: "is required",
    answer_not_yes_or_no: "must be yes or no",
    answer_not_number: "must be a number, written in digits",
    answer_not_whole: "must be a whole number",
    answer_not_whole_digits: "must be a whole number, written in digits",
    answer_not_list: "must be a list, in JSON ({error})",
    answer_not_object: "must be an object, in JSON ({error})",
    answer_two_numbers: "can be read in two ways. Write {first} or {second}, whichever you mean",
    answer_two_lists: "can be read in two ways. Put a space after each comma that parts two items",
    answer_other_currency: "must be in {currency}",
    answer_too_precise: "has too many digits to be kept exactly",
    answer_too_small: "must be at least {limit}",
    answer_too_large: "must be at most {limit}",
    answer_too_short: "must be at least {limit} characters long",
    answer_too_long: "must be at most {limit} characters long",
    answer_too_few: "must be at least {limit} items long",
    answer_too_many: "must be at most {limit} items long",
    answer_not_option: "must be one of: {options}",
    answer_not_pattern: "is not in the expected form",
    message_too_long: "The message is longer than {limit} KiB.",
    needs_role: "You don't have the role that this needs.",
    own_request: "You asked for this, so somebody else must decide.",
    task_changed: "The task has changed since you saw it. Please look again.",
    task_claimed: "{name} has claimed this task.",
    task_decided: "{name} has already decided this: {outcome}.",
    task_expired: "This task's deadline has passed.",
    task_cancelled: "This task was cancelled.",
    task_ticket_closed: "This task's ticket has been closed.",
    sources: "Sources:",
    unknown_answer: "I could not find the answer to that.",
    needs_target: "Send this command as a reply to the message that it is about.",
    weekdays: "Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday",
    transcript_bot: "Bot",
    transcript_staff: "staff",
    whoami_user: "You:",
    whoami_chat: "This chat:",
    whoami_platform_role: "Server role:",
    whoami_roles: "Roles in Baton:",
    whoami_none: "none",
    your_answer: "Your answer",
    skip_field: "Send - to skip this.",

    staff_reply: "{name} from the team:",
    try_again: "I'm busy just now. Please try again in a moment.",
    anonymous: "I can't tell who you are while you write anonymously or as a channel. Please write as yourself.",
    unreadable: "I can't read this kind of message. Please send it as text.",
    content_hidden: "Discord doesn't let me read that text. Please put it in a message that mentions me, and not my role.",
    paste_too_long: "That text is too long for me to read as a message, so I'm treating it as a file.",
    command_split: "Your app split that long command into several messages, so the command got only the first of them.",
    file_not_kept: "I haven't kept the attached file: I can't take one with a command, a comment or an answer to a form.",

    welcome: "Hello! Write to me here, or use one of these commands:",
    help: "These are my commands:",
    about_help: "List the commands",
    about_status: "See where your request stands",
    about_cancel: "Withdraw your request",
    about_new: "Start afresh",
    about_human: "Talk to a person",
    about_close: "Close this ticket",
    about_reply: "Write to the user of a live chat (staff)",
    about_tasks: "List the tasks that wait for you (staff)",
    about_login: "Get a link that signs you in to the inbox (staff)",
    about_link: "Link this account to your inbox profile (staff)",
    about_whoami: "Show your ids, for the configuration",
    no_tasks: "No task is waiting for you.",
    more_tasks: "The rest are in the inbox:",
    sign_in_link: "This link signs you in, once and only for a few minutes. Don't pass it on.",
    target_is_secret: "That message has a sign-in link, so it stays private.",
    sent_directly: "I've sent it to you in a direct message.",
    cannot_send_directly: "I can't write to you directly. Please open a chat with me, and ask again there.",
    link_code: "The code from your own profile page. Never enter one that somebody gave you",
    link_in_group: "A code that others can read no longer works. Get a new one, and send it to me in a direct message.",
    linked: "This account now counts as {name}.",

    card_open: "⏳ Waiting for {roles}",
    card_approved: "✅ Approved by {name} on {surface}, {time}",
    card_rejected: "❌ Rejected by {name} on {surface}, {time}",
    card_decided: "☑️ {outcome}: decided by {name} on {surface}, {time}",
    card_handed_back: "☑️ Handed back by {name} on {surface}, {time}",
    card_expired: "⌛ Not decided in time, {time}",
    card_cancelled: "🚫 Cancelled, {time}",
    card_ticket_closed: "🔒 Ticket closed, {time}",
    card_ticket: "Ticket:",
    card_withdrawn: "↪️ This task is with somebody else now.",
    card_asked_by: "Asked by",
    card_priority: "Priority: {priority}",
    card_due: "Due {time}",
    card_claimed: "Claimed by {name}",
    card_role_votes: "{role} {count} of {quorum}",
    card_votes: "{outcome}: {count} of {quorum}",
    card_shortened: "Shortened. The whole is at",
    button_approve: "Approve",
    button_reject: "Reject",
    button_hand_back: "Hand back",
    button_claim: "Claim",
    button_release: "Release",
    button_comment: "Comment",
    button_reply: "Reply to the user",
    button_reply_in_public: "Reply in public",
    button_close: "Close",
    button_answer: "Answer",
    button_open_chat: "Open the chat",
    button_open: "Open",
    button_keep: "Keep",
    button_keep_the_rest: "Keep the rest",
    button_skip: "Skip",
    button_cancel: "Cancel",

    notice_reminder: "This is still waiting:",
    notice_escalated: "This has waited too long, and is now yours too:",
    notice_mentioned: "{name} mentioned you:",
    notice_assigned: "{name} handed this to you:",
    notice_stranded: "Too few people can decide a task for {roles}. Grant the role, or reassign the task.",
    notice_edited: "The user has edited a message since this task was opened. Read it before you decide:",
    notice_undelivered: "A reply could not be delivered. It is tried again when the user is next heard from:",
    notice_private: "A task is waiting. Not everybody here may see it, so it is only in the inbox.",
    decided: "Done: {outcome}.",
    voted: "Your vote is counted: {outcome}. More votes are needed.",
    claimed: "It's yours.",
    released: "Released.",
    commented: "Your comment is saved. The user does not see it.",
    commented_by_reply: "Saved as a comment, which the user does not see. A reply never decides: use the card's buttons.",
    replied: "Sent to the user.",
    card_public: "⚠️ The user wrote in a group, and everybody there reads your replies. The inbox can send one privately:",
    form_in_inbox: "This form does not fit here. Please fill it in at {link}",
    form_reply: "Reply to this message with your answer.",
    form_now: "Now:",
    form_cancelled: "Left as it was.",
}

impl Phrases {
    /// Puts each value in the place of its `{name}`. A value is never searched for placeholders itself.
    pub fn fill(phrase: &str, values: &[(&str, &str)]) -> String {
        let mut pieces = phrase.split('{');
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |filled, piece| {
            match values.iter().find_map(|(name, value)| Some((*value, piece.strip_prefix(name)?.strip_prefix('}')?))) {
                Some((value, rest)) => filled + value + rest,
                None => filled + "{" + piece,
            }
        })
    }
}

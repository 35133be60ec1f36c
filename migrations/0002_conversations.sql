-- Conversations and their transcripts.
--
-- A conversation is the lock. A batch takes advisory locks on its conversations, in key order, before it
-- reads or writes any row that belongs to them. Those rows have no foreign keys: one batch writes them
-- together, and a check for each row would cost more than the row. For the same reason, most indexes that
-- serve the inbox cover only the rows that a list shows.
--
-- The engine's queries are planned once, perhaps on empty tables, where reading a whole index looks as cheap as a
-- lookup. So an index that could serve one of them badly has a condition, such as `name is not null`, that always
-- holds and that only its own queries imply.
--
-- Values are `json`, not `jsonb`: it keeps the order of keys and every digit, and is cheaper to write.

-- Each process's latest batch. If the connection is lost during a commit, this says whether it went through.
create table writers (
    id uuid primary key,
    batch bigint not null,
    written_at timestamptz not null default now()
) with (fillfactor = 10);

-- There is no row for runs that have neither a chat nor a message.
create table conversations (
    id uuid primary key,
    last_seq bigint not null,
    history_start bigint not null,
    updated_at timestamptz not null,
    wake_at timestamptz,
    -- `telegram:-1005/17`. Null, as the user is, when the conversation has no chat.
    chat text,
    user_id text,
    user_name text,
    memory json not null
) with (fillfactor = 80);
-- The timer service: gathered messages that are due.
create index conversations_due on conversations (wake_at) where wake_at is not null;

-- Search. No stemming, because users write in any language. The length keeps a vector within its limit of 1 MiB.
create function search_words(text text) returns tsvector language sql immutable parallel safe
    return strip(to_tsvector('simple', left(text, 20000)));

create table messages (
    conversation_id uuid not null,
    seq bigint not null,
    at timestamptz not null,
    run_id uuid,
    -- user, bot, staff, notice, command or elsewhere
    author text not null,
    name text,
    text text not null,
    attachments json not null,
    words tsvector generated always as (case when author in ('user', 'staff') then search_words(text) end) stored,
    primary key (conversation_id, seq)
);
-- Search for a rare word. A short pending list, because every search reads it and one unlucky batch empties it.
create index messages_by_word on messages using gin (words) with (gin_pending_list_limit = 512) where words is not null;
-- Search for a common word, which is found sooner by reading the newest rows.
create index messages_newest on messages (at) where words is not null;

create table attachments (
    id uuid primary key,
    conversation_id uuid not null,
    name text not null,
    media_type text not null,
    bytes bytea not null,
    created_at timestamptz not null default now()
);
-- Erasing and pruning a conversation.
create index attachments_by_conversation on attachments (conversation_id);

-- Commands that have been applied and may come again: chat messages, idempotent starts, events' deliveries.
create table receipts (
    -- The conversation; for an event, the run.
    scope uuid not null,
    key uuid not null,
    run_id uuid,
    primary key (scope, key)
);

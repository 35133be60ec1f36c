-- Delivery: what is still to be sent to chat, what has been, and what the chat adapters must remember.

-- The commit loop inserts; the process that holds the platform deletes each row once it is delivered.
create table outbox (
    id bigint generated always as identity primary key,
    platform text not null,
    -- `discord:4004`, `telegram:-1005/17`, or `@discord:2002` for direct messages.
    destination text not null check (destination > ''),
    conversation_id uuid not null,
    parcel json not null,
    created_at timestamptz not null default now()
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
-- Each destination's oldest row, and the list of destinations, however long any one queue is.
-- The condition always holds. It keeps a plan made while the table was empty from scanning this index for an id.
create index outbox_by_destination on outbox (destination, id) where destination > '';

-- What a platform refused. It waits here, out of the queue's way, for somebody to retry or dismiss it.
create table undelivered (
    -- The id that it had in the outbox.
    id bigint primary key,
    platform text not null,
    destination text not null,
    conversation_id uuid not null,
    parcel json not null,
    -- The task, if it is a card.
    card uuid,
    cause text not null,
    failed_at timestamptz not null default now()
);
-- A conversation's timeline.
create index undelivered_by_conversation on undelivered (conversation_id);
-- A card is one problem however often it is redrawn, and none once it gets through.
create unique index undelivered_cards on undelivered (card, destination) where card is not null;

-- Which of a platform's messages show what.
create table shown (
    conversation_id uuid not null,
    -- `message SEQ`, `card TASK`, `notice TASK OUTBOX_ID` or `draft CALL`.
    subject text not null,
    destination text not null,
    part smallint not null,
    -- Where it really is, which differs for direct messages and for a group that has moved.
    chat text not null,
    message_id text not null,
    -- The sender's note of how it looks.
    drawn text,
    primary key (conversation_id, subject, destination, part)
);
-- What a user has replied to.
create index shown_by_message on shown (message_id, chat);
-- Drafts that a killed process left behind.
create index shown_drafts on shown (conversation_id) where subject like 'draft %';

-- In a group, the user's latest message, which the bot's answers are replies to.
create table reply_anchors (
    conversation_id uuid primary key,
    message_id text not null
) with (fillfactor = 80);

-- A form that somebody is filling in, one reply at a time.
create table guided_forms (
    conversation_id uuid primary key,
    platform text not null,
    progress json not null,
    updated_at timestamptz not null default now()
);

-- How far each channel has been read, on a platform that keeps nothing for a bot that is away.
create table channel_cursors (
    platform text not null,
    -- Its id; or a name, for a mark that is not one channel's.
    channel text not null,
    last_message bigint not null,
    updated_at timestamptz not null default now(),
    primary key (platform, channel)
) with (fillfactor = 80);

-- Updates that were slow to be handled, as the platform sent them. Each row goes as soon as it has been.
create table parked_updates (
    platform text not null,
    id bigint not null,
    -- An account, for erasing.
    sender text,
    body text not null,
    primary key (platform, id)
);

-- Telegram groups that became supergroups.
create table chat_moves (
    old text primary key,
    new text not null
);

-- Which process holds each platform's connection. While it lives, it also holds an advisory lock on `holder`.
create table platform_leases (
    platform text primary key,
    holder integer not null,
    expires_at timestamptz not null
) with (fillfactor = 10);

-- A number or an id out of a parcel, or null. A cast that failed on one damaged row would fail its whole query.
create function as_bigint(text) returns bigint language sql immutable
    as $$ select case when $1 ~ '^[0-9]+$' and length($1) <= 18 then $1::bigint end $$;
create function as_uuid(text) returns uuid language sql immutable
    as $$ select case when $1 ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' then $1::uuid end $$;

-- Tickets, the list of conversations, contacts, ratings, saved replies, snoozes and knowledge.

alter table conversations add last_message_at timestamptz, add last_user_seq bigint not null default 0;
update conversations
set last_message_at = (select at from messages where conversation_id = id and author <> 'elsewhere' order by seq desc limit 1)
where chat is not null;
-- The list, latest first.
create index conversations_latest on conversations (last_message_at, id) where chat is not null and last_message_at is not null;
-- An account's conversations.
create index conversations_by_user on conversations (user_id) where user_id is not null;

-- Where messages go that do not belong to their writer's own conversation in that chat.
create table routes (
    -- A thread, `discord:4004/5005`; or a user's direct messages, which several may share: `@discord:2002 CONVERSATION`.
    address text primary key,
    conversation_id uuid not null
);
-- Pruning a conversation.
create index routes_by_conversation on routes (conversation_id);

-- `rating` is asked, good or bad. `guest_account` is for erasing somebody who wrote in another's thread.
alter table messages add rating text, add guest_account text;
-- The overview, and the list's filter.
create index messages_rated on messages (at) where rating in ('good', 'bad');
create index messages_rated_bad on messages (conversation_id) where rating = 'bad';

-- A conversation's timeline.
create index activity_of_tickets on activity (conversation_id, id)
    where action in ('ticket_opened', 'ticket_closed', 'ticket_reopened');

alter table tasks add snoozed boolean not null default false;
create index tasks_snoozed on tasks (id) where snoozed;

-- How far each person has read.
create table reads (
    conversation_id uuid not null,
    person_id uuid not null references people on delete cascade,
    seq bigint not null,
    primary key (conversation_id, person_id)
);

-- Every name that an account has been seen under.
create table contact_names (
    account text not null,
    name text not null,
    words tsvector,
    primary key (account, name)
);
insert into contact_names
select distinct split_part(chat, ':', 1) || ':' || user_id, left(user_name, 200) from conversations
where chat is not null and user_id is not null and user_name is not null;
create index contact_names_by_word on contact_names using gin (words) with (gin_pending_list_limit = 512) where words is not null;
create index contact_names_without_words on contact_names (account) where words is null;

create table contact_notes (
    id bigint generated always as identity primary key,
    account text not null,
    at timestamptz not null,
    -- An identity.
    author text not null,
    author_name text not null,
    text text not null
);
create index contact_notes_by_account on contact_notes (account, id);

-- Every process holds these in memory, with the people.
create table blocked_accounts (account text primary key);
create trigger changed after insert or delete on blocked_accounts execute function directory_changed();

create table saved_replies (
    name text primary key,
    text text not null
);

-- Requests that a trigger's key has gathered into a run, until that run has been told of them.
create table joined_requests (
    id uuid primary key,
    run_id uuid not null,
    request json not null
);

-- The runs, in the conversation `home`, that a conversation's user has joined. Their tasks' exclusions cover it too.
create table joined_runs (
    conversation_id uuid not null,
    run_id uuid not null,
    home uuid not null,
    primary key (conversation_id, run_id)
);
create index joined_runs_by_run on joined_runs (run_id);

-- What is said to newcomers who have done nothing yet waits behind the rest of its chat's queue.
alter table outbox add column is_greeting boolean not null default false;
drop index outbox_by_destination;
create index outbox_by_destination on outbox (destination, is_greeting, id) where destination > '';

-- Knowledge: what staff write, the vectors of passages, and the unanswered questions that staff have dealt with.
create table articles (
    id uuid primary key,
    base text not null,
    title text not null,
    text text not null,
    -- Grows with each change, so that nobody overwrites what they have not seen.
    revision bigint not null,
    updated_at timestamptz not null,
    updated_by text not null
);

create table embeddings (
    -- Derived from the model's name and the text.
    id uuid primary key,
    -- A signed byte for each number. It is null while a process is asking for it.
    vector bytea,
    -- When it was last in use, to within a week; or when that process began to ask.
    used_at timestamptz not null default now()
);
alter table embeddings alter vector set storage main;

create table dismissed_questions (
    activity_id bigint primary key
);

-- The inbox: signing in, and what its lists and search need.

create table passwords (
    person_id uuid primary key references people on delete cascade,
    -- Argon2id, as a PHC string.
    hash text not null
);

-- Sessions, sign-in links and the codes that link a chat account.
create table passes (
    -- SHA-256
    hash bytea primary key,
    purpose text not null,
    person_id uuid not null references people on delete cascade,
    issued_at timestamptz not null,
    expires_at timestamptz not null
);

-- Recent attempts at a password or a code.
create table attempts (
    -- A hash of what is counted: a name, an address, both, or an account.
    key uuid primary key,
    count integer not null,
    expires_at timestamptz not null
);

-- The tables below are on the engine's write path, so most of these indexes cover only the rows that a list shows.

-- Open and closed tasks, in the order of their lists. A list steps through the few distinct sets of roles and
-- reads the head of each that the reader holds, so its cost does not depend on other teams' tasks.
create index tasks_queue on tasks (roles, (7 - 4 * overdue::integer - priority), id) where status = 'open';
create index tasks_done on tasks (roles, closed_at, id) where status <> 'open';
-- Tasks handed to somebody outside their roles.
create index tasks_assigned on tasks (assigned_to) where assigned_to is not null;
-- Mine, Live chats and Problems.
create index tasks_singled_out on tasks (id) where status = 'open'
    and (claimed_by is not null or assigned_to is not null or stranded or kind in ('takeover', 'unknown_outcome'));
-- Mentions.
create index tasks_mentioning on tasks using gin (mentioned) with (fastupdate = off) where mentioned <> '{}';
-- Earlier requests, a run's tasks, and who may read a message.
create index tasks_by_conversation on tasks (conversation_id, id);
-- A task's timeline.
create index activity_by_task on activity (task_id, id) where task_id is not null;

-- A failed run leaves Problems when this is set to its `ended_at`, and comes back if a retry fails too.
alter table runs add column dismissed_end timestamptz;
-- Problems.
create index runs_failed on runs (id)
    where status = 'failed' and parent_id is null and dismissed_end is distinct from ended_at;
-- The list of runs, by one of the rarer statuses.
create index runs_unfinished on runs (status, id) where status in ('rejected', 'failed', 'cancelled');
-- A run's children.
create index runs_by_parent on runs (parent_id, id) where parent_id is not null;

-- Search. No stemming, because users write in any language. The length keeps a vector within its limit of 1 MiB.
create function search_words(text text) returns tsvector language sql immutable parallel safe
    return strip(to_tsvector('simple', left(text, 20000)));

alter table tasks add column words tsvector generated always as (
    search_words(title || ' ' || coalesce(body #>> '{requester,name}', '') || ' ' || instructions)
) stored;
alter table messages add column words tsvector generated always as (
    case when author in ('user', 'staff') then search_words(text) end
) stored;
-- A rare word is looked up. Short pending lists, because every search reads them and one unlucky batch empties them.
create index tasks_by_word on tasks using gin (words) with (gin_pending_list_limit = 512);
create index messages_by_word on messages using gin (words) with (gin_pending_list_limit = 512) where words is not null;
create index activity_by_word on activity using gin (search_words(text)) with (fastupdate = off) where text is not null;
-- A common word is found sooner by reading the newest rows.
create index messages_newest on messages (at) where words is not null;

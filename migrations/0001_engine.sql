-- The engine: people, conversations, runs, tasks, calls and events.
--
-- A conversation is the lock. A batch takes advisory locks on its conversations, in key order, before it
-- reads or writes any row that belongs to them. Those rows have no foreign keys: one batch writes them
-- together, and a check for each row would cost more than the row.
--
-- Values are `json`, not `jsonb`: it keeps the order of keys and every digit, and is cheaper to write.

-- People. Every process holds these three tables in memory, and reads them again when the version moves.

create table people (
    id uuid primary key,
    name text not null,
    admin boolean not null default false,
    disabled boolean not null default false,
    roles text[] not null default '{}',
    created_at timestamptz not null default now()
);
-- Signing in, and @mentions: one person for a name.
create unique index people_by_name on people (lower(name));

create table accounts (
    -- `telegram:1001`
    account text primary key,
    person_id uuid not null references people on delete cascade
);

create table api_tokens (
    id uuid primary key default gen_random_uuid(),
    -- SHA-256
    hash bytea not null unique,
    person_id uuid not null references people on delete cascade,
    label text not null default '',
    created_at timestamptz not null default now()
);

create table directory_version (version bigint not null);
insert into directory_version values (1);

create function directory_changed() returns trigger language plpgsql as $$
begin
    update directory_version set version = version + 1;
    -- These writes are rare, so the global lock that NOTIFY takes at commit costs nothing.
    perform pg_notify('baton', '{"changes": {"people": true}}');
    return null;
end $$;
create trigger changed after insert or update or delete on people execute function directory_changed();
create trigger changed after insert or update or delete on accounts execute function directory_changed();
create trigger changed after insert or update or delete on api_tokens execute function directory_changed();

-- Each process's latest batch. If the connection is lost during a commit, this says whether it went through.
create table writers (
    id uuid primary key,
    batch bigint not null,
    written_at timestamptz not null default now()
) with (fillfactor = 10);

-- A pipeline and every child that it can start, as their files read. Never changed: runs are pinned to it.
create table definitions (
    id uuid primary key,
    -- [{file, text}], the root first
    sources json not null,
    created_at timestamptz not null default now()
);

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

create table messages (
    conversation_id uuid not null,
    seq bigint not null,
    at timestamptz not null,
    run_id uuid,
    -- user, bot, staff, notice or elsewhere
    author text not null,
    name text,
    text text not null,
    attachments json not null,
    primary key (conversation_id, seq)
);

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

create table runs (
    -- Time-ordered.
    id uuid primary key,
    conversation_id uuid not null,
    definition_id uuid not null,
    parent_id uuid,
    -- The open task of the run, or of a descendant.
    task_id uuid,
    started_at timestamptz not null,
    ended_at timestamptz,
    wake_at timestamptz,
    version integer not null,
    pipeline text not null,
    status text not null,
    node text not null,
    key text,
    error text,
    state json not null,
    memory json not null
);
-- Loading a conversation, however many runs it has had.
create index runs_active on runs (conversation_id) where ended_at is null;
-- The timer service.
create index runs_due on runs (wake_at) where wake_at is not null;
-- One active run for a trigger's key.
create unique index runs_active_key on runs (pipeline, key) where key is not null and ended_at is null;

-- What each commit did to a run: a list of steps, each with its changes.
create table traces (
    run_id uuid not null,
    at timestamptz not null,
    part integer not null,
    steps json not null,
    primary key (run_id, part)
);

-- `body` is the task. The other columns but `title` and `instructions` repeat parts of it, for lists.
create table tasks (
    -- Time-ordered.
    id uuid primary key,
    run_id uuid not null,
    conversation_id uuid not null,
    opened_at timestamptz not null,
    due_at timestamptz,
    closed_at timestamptz,
    -- From 0, low, to 3, urgent.
    priority smallint not null,
    stranded boolean not null,
    overdue boolean not null,
    pipeline text not null,
    kind text not null,
    status text not null,
    roles text[] not null,
    -- Lower-case names and identities.
    excluded text[] not null,
    mentioned uuid[] not null,
    -- Identities: `person:ID` or `telegram:1001`.
    requester text,
    assigned_to text,
    claimed_by text,
    decided_by text,
    outcome text,
    title text not null,
    instructions text not null,
    body json not null
);
-- The limit of open tasks for a user.
create index tasks_open_by_requester on tasks (requester) where status = 'open';

-- The audit log, which is also the staff's side of each timeline. The machine's actions are: voted, decided,
-- expired, cancelled, claimed, released, reassigned, escalated, stranded, commented, replied, joined,
-- run_cancelled, run_retried and run_patched.
create table activity (
    id bigint generated always as identity primary key,
    at timestamptz not null,
    conversation_id uuid,
    run_id uuid,
    task_id uuid,
    action text not null,
    -- An identity; null, as the name and surface are, when the engine acted.
    actor text,
    actor_name text,
    surface text,
    text text,
    detail json
);

-- An entry is never removed, and only what somebody wrote can be changed, so that a person can be erased.
create function refuse_rewriting_activity() returns trigger language plpgsql as $$
begin
    raise exception 'the audit log is append-only';
end $$;
create trigger append_only
    before delete or truncate or update of id, at, conversation_id, run_id, task_id, action, actor, surface on activity
    execute function refuse_rewriting_activity();

-- Calls that have been ordered and have not come back.
create table calls (
    id uuid primary key,
    run_id uuid not null,
    -- By the engine's clock.
    not_before timestamptz not null,
    -- By the database's clock. Null until a process takes it.
    leased_until timestamptz,
    -- Counts leases. A result is taken only under the latest.
    attempt integer not null,
    body json not null
);
-- Claiming calls that are due, and those whose lease has lapsed.
create index calls_queued on calls (not_before) where leased_until is null;
create index calls_leased on calls (leased_until) where leased_until is not null;

-- An event, and a wait, is pending until a search for the other, begun after its own commit, has finished.
create table events (
    id uuid primary key,
    seq bigint generated always as identity,
    emitted_at timestamptz not null,
    -- The conversation that emitted it; null if it came from outside.
    origin uuid,
    depth smallint not null,
    pending boolean not null default true,
    name text not null,
    signed_for text[] not null,
    -- A hash of the name with each key and value of the payload.
    terms uuid[] not null,
    -- Whoever asked for the run that emitted it.
    requester json,
    payload json not null
);
-- The event service's queue.
create index events_pending on events (seq) where pending;
-- A new wait's search for earlier events: with a `match`, and without.
create index events_by_term on events using gin (terms) with (fastupdate = off);
create index events_by_name on events (name, emitted_at);

create table waits (
    run_id uuid primary key,
    conversation_id uuid not null,
    -- A hash of the name and all of `terms`.
    fingerprint uuid not null,
    -- When the run began.
    since timestamptz not null,
    visit integer not null,
    pending boolean not null,
    name text not null,
    -- The keys of `match`, sorted.
    keys text[] not null,
    terms uuid[] not null
);
-- The event service's queue.
create index waits_pending on waits (run_id) where pending;
-- A new event's search: which sets of keys are in use for its name, and then the waits that it matches.
create index waits_by_keys on waits (name, keys);
create index waits_by_fingerprint on waits (fingerprint, run_id);

create table schedules (
    id uuid primary key,
    last_slot timestamptz not null
);

create table token_usage (
    -- In UTC.
    day date not null,
    pipeline text not null,
    input_tokens bigint not null,
    output_tokens bigint not null,
    primary key (day, pipeline)
);

-- Queues churn whatever the size of the database, so they are vacuumed by count more than by proportion.
alter table calls set (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
alter table waits set (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);
alter table runs set (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 20000);
alter table tasks set (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 20000);

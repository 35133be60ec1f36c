-- Runs, what they are pinned to, and the calls that they wait for.
--
-- A queue churns whatever the size of the database, so it is vacuumed by count more than by proportion.

-- A pipeline and every child that it can start, as their files read. Never changed: runs are pinned to it.
create table definitions (
    id uuid primary key,
    -- [{file, text}], the root first
    sources json not null,
    created_at timestamptz not null default now()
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
    -- A failed run leaves Problems when this is set to its `ended_at`, and comes back if a retry fails too.
    dismissed_end timestamptz,
    version integer not null,
    pipeline text not null,
    status text not null,
    node text not null,
    key text,
    error text,
    state json not null,
    memory json not null
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 20000);
-- Loading a conversation, however many runs it has had.
create index runs_active on runs (conversation_id) where ended_at is null;
-- The timer service.
create index runs_due on runs (wake_at) where wake_at is not null;
-- One active run for a trigger's key.
create unique index runs_active_key on runs ((array[pipeline, key]))
    where key is not null and status in ('running', 'waiting');
-- Problems.
create index runs_failed on runs (id)
    where status = 'failed' and parent_id is null and dismissed_end is distinct from ended_at;
-- The list of runs, by one of the rarer statuses.
create index runs_unfinished on runs (status, id) where status in ('rejected', 'failed', 'cancelled');
-- The list of runs, by pipeline.
create index runs_by_pipeline on runs (pipeline, id) where pipeline is not null;
-- A run's children.
create index runs_by_parent on runs (parent_id, id) where parent_id is not null;

-- What each commit did to a run: a list of steps, each with its changes.
create table traces (
    run_id uuid not null,
    at timestamptz not null,
    part integer not null,
    steps json not null,
    primary key (run_id, part)
);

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
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
-- Claiming calls that are due, and those whose lease has lapsed.
create index calls_queued on calls (not_before) where leased_until is null;
create index calls_leased on calls (leased_until) where leased_until is not null;

create table token_usage (
    -- In UTC.
    day date not null,
    pipeline text not null,
    input_tokens bigint not null,
    output_tokens bigint not null,
    primary key (day, pipeline)
);

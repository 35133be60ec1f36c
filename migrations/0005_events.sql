-- Events, the runs that wait for them, and schedules.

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
create index events_by_name on events (name, emitted_at) where name is not null;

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
) with (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);
-- The event service's queue.
create index waits_pending on waits (run_id) where pending;
-- A new event's search: which sets of keys are in use for its name, and then the waits that it matches.
create index waits_by_keys on waits (name, keys);
create index waits_by_fingerprint on waits (fingerprint, run_id) where fingerprint is not null;

-- The latest slot that each schedule has started a run for.
create table schedules (
    id uuid primary key,
    last_slot timestamptz not null
);

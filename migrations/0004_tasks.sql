-- Tasks, and the audit log.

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
    body json not null,
    words tsvector generated always as (
        search_words(title || ' ' || coalesce(body #>> '{requester,name}', '') || ' ' || instructions)
    ) stored
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 20000);
-- The limit of open tasks for a user.
create index tasks_open_by_requester on tasks (requester) where requester is not null and closed_at is null;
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
-- Earlier requests, and a run's tasks.
create index tasks_by_conversation on tasks (conversation_id, id) where conversation_id is not null;
-- Who may not read a conversation's messages and runs.
create index tasks_excluding on tasks (conversation_id) where excluded <> '{}';
-- Search.
create index tasks_by_word on tasks using gin (words) with (gin_pending_list_limit = 512);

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
-- A task's timeline.
create index activity_by_task on activity (task_id, id) where task_id is not null;
-- The audit log, by person; and by action, but for the commonest, which is soon found without.
create index activity_by_actor on activity (actor, id) where actor is not null;
create index activity_by_action on activity (action, id) where action <> 'decided';
-- Search, in comments.
create index activity_by_word on activity using gin (search_words(text)) with (fastupdate = off) where text is not null;

-- An entry is never removed, and only what somebody wrote can be changed, so that a person can be erased.
create function refuse_rewriting_activity() returns trigger language plpgsql as $$
begin
    raise exception 'the audit log is append-only';
end $$;
create trigger append_only
    before delete or truncate or update of id, at, conversation_id, run_id, task_id, action, actor, surface on activity
    execute function refuse_rewriting_activity();

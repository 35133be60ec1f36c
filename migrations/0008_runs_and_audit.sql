-- Token allowances, queues of calls, retention, the audit log, Problems, and the branches of `parallel` nodes.

-- What each chat account has spent of its daily allowance. A row is removed once its day is over.
create table user_token_usage (
    -- In UTC.
    day date not null,
    -- Derived from the account, which is not stored here.
    payer uuid not null,
    tokens bigint not null,
    primary key (day, payer)
);

-- Calls wait in a queue for each service, so that one which hangs holds up no other. Those that 0.1.0 stored share one.
alter table calls add column service uuid not null default '00000000-0000-0000-0000-000000000000';
drop index calls_queued;
create index calls_queued on calls (service, not_before) where leased_until is null;

-- Retention removes old receipts from a conversation that is still in use.
alter table receipts add column at timestamptz not null default now();

-- When a process last said that it was serving it. Retention removes one that is neither served nor pinned by a run.
alter table definitions add column served_at timestamptz not null default now();

-- A hash of the people and roles that every open task was last checked against.
create table staffing_review (fingerprint uuid);
insert into staffing_review values (null);

-- The revision of its task that the entry is about. Null stands for the current one.
alter table activity add column revision integer;
-- Earlier titles were not kept until now, so an entry from before an edit shows none.
update activity set revision = 0
from (
    select task_id, max(id) as id from activity
    where action in ('voted', 'decided') and detail ->> 'edits' <> '{}' group by task_id
) latest_edit
where activity.task_id = latest_edit.task_id and activity.id < latest_edit.id;
-- The other entries of an open task keep their title through a later edit.
update activity set revision = (body ->> 'revision')::integer
from tasks where tasks.id = activity.task_id and status = 'open' and revision is null;

-- It could not be delivered, and an admin gave up on it.
alter table messages add column dismissed boolean not null default false;

-- Problems: failed runs, and those that were cancelled during a call that may have taken effect.
drop index runs_failed;
create index runs_problems on runs (id)
    where (status = 'failed' and parent_id is null or status = 'cancelled' and error is not null)
      and dismissed_end is distinct from ended_at;

-- The audit log, by date.
create index activity_by_time on activity (at, id) where at is not null;

-- The items and results of `parallel` nodes, which were kept in their run's `memory` and written again with it.
create table branches (
    run_id uuid not null,
    visit integer not null,
    place integer not null,
    is_result boolean not null,
    value json not null,
    primary key (run_id, visit, place, is_result)
);

insert into branches
select id, visit, place - 1, list.key = 'results', element
from runs,
     json_each(memory -> 'notes') note,
     lateral (select coalesce(case when memory #>> '{ending,node}' = note.key then memory #>> '{ending,visit}' end,
                              memory ->> 'repeats_visit', memory ->> 'visit')::integer as visit) original,
     json_each(case when note.value -> 'tally' is not null then note.value end) list,
     json_array_elements(case when json_typeof(list.value) = 'array' then list.value end)
         with ordinality elements (element, place)
where status <> 'completed' and json_typeof(element) <> 'null' and (note.key = node or note.key = memory #>> '{ending,node}');

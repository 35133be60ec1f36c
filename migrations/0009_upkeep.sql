-- What retention, the audit log and the review of open tasks need to know.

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

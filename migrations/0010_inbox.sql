-- What the inbox needs in order to tell the truth about messages and calls, and to search the audit log.

-- It could not be delivered, and an admin gave up on it.
alter table messages add column dismissed boolean not null default false;

-- Problems: failed runs, and those that were cancelled during a call that may have taken effect.
drop index runs_failed;
create index runs_problems on runs (id)
    where (status = 'failed' and parent_id is null or status = 'cancelled' and error is not null)
      and dismissed_end is distinct from ended_at;

-- The audit log, by date.
create index activity_by_time on activity (at, id) where at is not null;
-- The audit log's search for a rare word. A short pending list, as for messages.
create index activity_by_any_word on activity using gin (
    search_words(action || ' ' || coalesce(actor_name, '') || ' ' || coalesce(text, '') || ' ' || coalesce(detail::text, ''))
) with (gin_pending_list_limit = 512);

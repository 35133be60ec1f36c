-- Equal files are stored once and count against quotas. A message keeps the one that it replies to.

-- `uses` counts the rows of `attachments` that name it. Nothing is read from here but through one of those.
create table files (
    -- SHA-256.
    hash bytea primary key,
    uses bigint not null,
    bytes bytea not null
);

-- One row: the size of all files. A transaction locks its rows of `files` first, and this one last.
create table file_total (
    bytes bigint not null
) with (fillfactor = 10);

-- A new table, because a dropped column would stay on disk, where erasing a person could not reach it.
alter table attachments rename to old_attachments;
create table attachments as
select id, conversation_id, name, media_type, created_at, sha256(bytes) as hash, length(bytes)::bigint as size,
       -- Whose quota it counts against.
       coalesce((select split_part(chat, ':', 1) || ':' || user_id from conversations where id = conversation_id), '') as account
from old_attachments;
insert into files
select hash, uses, (select bytes from old_attachments where id = first)
from (select hash, count(*) as uses, (array_agg(id))[1] as first from attachments group by hash) copies;
insert into file_total select coalesce(sum(length(bytes)), 0) from files;
drop table old_attachments;

alter table attachments
    add primary key (id),
    alter conversation_id set not null,
    alter name set not null,
    alter media_type set not null,
    alter created_at set not null,
    alter created_at set default now(),
    alter hash set not null,
    alter size set not null,
    alter account set not null;
-- Erasing and pruning a conversation.
create index attachments_by_conversation on attachments (conversation_id);
-- An account's quota.
create index attachments_by_account on attachments (account, hash, size);

-- A file goes with its last attachment, whatever deletes that.
create function release_files() returns trigger language plpgsql as $$
declare
    released record;
    freed bigint := 0;
begin
    for released in select hash, size, count(*) as uses from deleted group by hash, size order by hash loop
        update files set uses = files.uses - released.uses where hash = released.hash;
        delete from files where hash = released.hash and uses = 0;
        if found then
            freed := freed + released.size;
        end if;
    end loop;
    if freed > 0 then
        update file_total set bytes = bytes - freed;
    end if;
    return null;
end $$;
create trigger release_files after delete on attachments referencing old table as deleted
    for each statement execute function release_files();

-- The quoted message's text, and for erasing, its author's account.
alter table messages add reply_to text, add reply_to_account text;

-- The requests that a user has withdrawn lately.
create index tasks_cancelled_by_requester on tasks (requester, closed_at) where status = 'cancelled';

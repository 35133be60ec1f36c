-- Search in any script and under any locale: the engine splits the words, and Postgres only stores them.
--
-- No table is rewritten here. The new columns begin as null, and `engine/src/db/search.rs` fills them a page at a time. That
-- rewrites each row that had words, so none stay behind in a dropped column, where erasing could not reach them.

drop index activity_by_word;
alter table messages drop column words;
alter table tasks drop column words;
drop function search_words;

-- Null for what the bot wrote.
alter table messages add column words tsvector;
-- Search for a rare word. A short pending list, because every search reads it and one unlucky batch empties it.
create index messages_by_word on messages using gin (words) with (gin_pending_list_limit = 512) where words is not null;
-- Search for a common word, which is found sooner by reading the newest rows.
create index messages_newest on messages (at) where words is not null;

-- Of the title, the requester's name and the instructions.
alter table tasks add column words tsvector;
-- Search.
create index tasks_by_word on tasks using gin (words) with (gin_pending_list_limit = 512) where words is not null;

-- Of the whole entry, and of what the person wrote.
alter table activity add column words tsvector, add column text_words tsvector;
-- The audit log's search for a rare word.
create index activity_by_any_word on activity using gin (words) with (gin_pending_list_limit = 512) where words is not null;
-- Search, in comments.
create index activity_by_word on activity using gin (text_words) with (fastupdate = off) where text_words is not null;

-- The rows that are still to be filled.
create index messages_without_words on messages (at) where words is null and author in ('user', 'staff');
create index tasks_without_words on tasks (id) where words is null;
create index activity_without_words on activity (id) where words is null;

-- Erasing and pruning change texts, whose words must go in the same moment.
create function forget_words() returns trigger language plpgsql as $$
begin
    new.words = null;
    if tg_table_name = 'activity' then
        new.text_words = null;
    end if;
    return new;
end $$;
create trigger forget_words before update of text on messages for each row execute function forget_words();
create trigger forget_words before update of actor_name, text, detail on activity for each row execute function forget_words();

-- Which stretches of the text are literal, and which Markdown. Null if all of it is one or the other, by its author.
alter table messages add column layout json;

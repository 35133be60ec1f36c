-- Copies the one real task, with its run and conversation, 100,000 times, and gives each copy ten messages.
-- A tenth are open. Of twenty roles, `managers` has a twentieth. The messages' words follow Zipf's law.
-- A fifth of the conversations are rated, and a tenth of those badly.

select setseed(0.5);

create temporary table copies as
select n, at, (lpad(to_hex((extract(epoch from at) * 1000)::bigint), 12, '0') || '70008000' || lpad(to_hex(n), 12, '0'))::uuid as id,
       case when n % 20 = 0 then 'managers' else 'team' || n % 20 end as role,
       case when n / 20 % 10 = 0 then 'open' else 'cancelled' end as status
from generate_series(1, 100000) n, lateral (select now() - (100001 - n) * interval '5 minutes' as at) moment;

insert into conversations (id, last_seq, last_user_seq, history_start, updated_at, last_message_at, chat, user_id, user_name, memory)
select copies.id, 10, 9, 0, at, at, 'telegram:' || n, n, 'Customer ' || n, memory from copies, conversations;

insert into contact_names select 'telegram:' || n, 'Customer ' || n from copies;

insert into runs (id, conversation_id, definition_id, task_id, started_at, ended_at, version, pipeline, status, node, state, memory)
select copies.id, copies.id, definition_id, copies.id, at, at, version, pipeline, 'cancelled', node, state, memory from copies, runs;

insert into tasks (id, run_id, conversation_id, opened_at, closed_at, priority, overdue, stranded, pipeline, kind, status,
                   roles, excluded, mentioned, requester, title, instructions, body)
select copies.id, copies.id, copies.id, at, closed, priority, false, false, pipeline, kind, copies.status,
       array[role], '{}', '{}', 'telegram:' || n, 'Refund for order ' || n, instructions,
       (body::jsonb || jsonb_build_object(
           'id', copies.id, 'run_id', copies.id, 'conversation_id', copies.id, 'status', copies.status,
           'roles', array[role], 'opened_at', at, 'closed_at', closed,
           'requester', jsonb_build_object('identity', 'telegram:' || n, 'name', 'Customer ' || n)
       ))::json
from copies, tasks, lateral (select case when copies.status <> 'open' then at + interval '1 hour' end as closed) closing;

insert into messages (conversation_id, seq, at, run_id, author, text, attachments, rating)
select id, seq, at + seq * interval '1 second', id, case when seq % 2 = 1 then 'user' else 'bot' end,
       (select string_agg('w' || floor(exp(random() * ln(50000))), ' ') from generate_series(1, 10 + seq * 0))
           || case when seq = 1 then ' parcel' || n else '' end,
       '[]', case when seq = 10 and n % 50 = 0 then 'bad' when seq = 10 and n % 5 = 0 then 'good' end
from copies, generate_series(1, 10) seq;

insert into activity (at, conversation_id, run_id, task_id, action, actor_name, surface, text)
select at, id, id, id, 'commented', 'manager', 'web', 'Checked with the warehouse, ticket' || n from copies where n % 5 = 0;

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

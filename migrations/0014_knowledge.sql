-- Knowledge: what staff write, the vectors of passages, and the unanswered questions that staff have dealt with.

create table articles (
    id uuid primary key,
    base text not null,
    title text not null,
    text text not null,
    -- Grows with each change, so that nobody overwrites what they have not seen.
    revision bigint not null,
    updated_at timestamptz not null,
    updated_by text not null
);

create table embeddings (
    -- Derived from the model's name and the text.
    id uuid primary key,
    -- A signed byte for each number. It is null while a process is asking for it.
    vector bytea,
    -- When it was last in use, to within a week; or when that process began to ask.
    used_at timestamptz not null default now()
);
alter table embeddings alter vector set storage main;

create table dismissed_questions (
    activity_id bigint primary key
);

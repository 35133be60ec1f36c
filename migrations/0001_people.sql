-- People, and how they sign in.

-- Every process holds the first three tables in memory, and reads them again when the version moves.
create table people (
    id uuid primary key,
    name text not null,
    admin boolean not null default false,
    disabled boolean not null default false,
    roles text[] not null default '{}',
    created_at timestamptz not null default now()
);
-- Signing in, and @mentions: one person for a name.
create unique index people_by_name on people (lower(name));

create table accounts (
    -- `telegram:1001`
    account text primary key,
    person_id uuid not null references people on delete cascade
);

create table api_tokens (
    id uuid primary key default gen_random_uuid(),
    -- SHA-256
    hash bytea not null unique,
    person_id uuid not null references people on delete cascade,
    label text not null default '',
    created_at timestamptz not null default now()
);

create table directory_version (version bigint not null);
insert into directory_version values (1);

create function directory_changed() returns trigger language plpgsql as $$
begin
    update directory_version set version = version + 1;
    -- These writes are rare, so the global lock that NOTIFY takes at commit costs nothing.
    perform pg_notify('baton', '{"changes": {"people": true}}');
    return null;
end $$;
create trigger changed after insert or update or delete on people execute function directory_changed();
create trigger changed after insert or update or delete on accounts execute function directory_changed();
create trigger changed after insert or update or delete on api_tokens execute function directory_changed();

create table passwords (
    person_id uuid primary key references people on delete cascade,
    -- Argon2id, as a PHC string.
    hash text not null
);

-- Sessions, sign-in links and the codes that link a chat account.
create table passes (
    -- SHA-256
    hash bytea primary key,
    purpose text not null,
    person_id uuid not null references people on delete cascade,
    issued_at timestamptz not null,
    expires_at timestamptz not null
);

-- Recent attempts at a password or a code.
create table attempts (
    -- A hash of what is counted: a name, an address, both, or an account.
    key uuid primary key,
    count integer not null,
    expires_at timestamptz not null
);

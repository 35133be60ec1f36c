-- What is still to be sent. The commit loop inserts (platform, destination, conversation_id, parcel).
create table outbox (
    id bigint generated always as identity primary key,
    platform text not null,
    -- `discord:4004`, `telegram:-1005/17`, or `@discord:2002` for direct messages.
    destination text not null,
    conversation_id uuid not null,
    parcel json not null,
    created_at timestamptz not null default now()
);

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

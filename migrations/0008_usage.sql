-- What each chat account has spent of its daily allowance. A row is removed once its day is over.
create table user_token_usage (
    -- In UTC.
    day date not null,
    -- Derived from the account, which is not stored here.
    payer uuid not null,
    tokens bigint not null,
    primary key (day, payer)
);

//! The engine through its public calls, on real Postgres, with a clock that the tests move.

mod calls;
mod children;
mod conversations;
mod deciding;
mod events;
mod flat_costs;
mod flow;
mod hours;
mod model_check;
mod quorums;
mod run_command;
mod stage;
mod timers;
mod upgrade_check;
mod upgrades;

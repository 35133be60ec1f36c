//! Models, tools and HTTP: single calls in `calls`, and beside it the nodes that make them, through the real binary.

mod answers;
mod bill;
mod calls;
mod judging;
mod masking;
mod office;
mod order;
mod providers;
mod real_model;
mod requests;
mod tools;

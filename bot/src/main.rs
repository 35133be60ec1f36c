mod chat;
mod commands;
mod config;
mod import;

fn main() {}

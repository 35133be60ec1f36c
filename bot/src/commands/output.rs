//! How commands word and print what they have to say.

use std::{
    fmt::Display,
    io::{self, ErrorKind, IsTerminal, Write},
};

/// A line of results. Unlike `println!`, it does not panic when the reader has gone, as `head` does.
pub fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}").or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}

/// An error with its causes, leaving out any that the one before already quotes.
pub fn explain(error: &anyhow::Error) -> String {
    let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, earlier| earlier.contains(cause.as_str()));
    causes.join(": ")
}

/// Whether results are printed in colour.
pub fn in_colour() -> bool {
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

/// Asks on the terminal. Only "y" and "yes" agree.
pub fn confirm(question: &str) -> io::Result<bool> {
    Ok(matches!(&*ask(&format!("{question} [y/N]"))?.to_lowercase(), "y" | "yes"))
}

pub fn ask(question: &str) -> io::Result<String> {
    eprint!("{question} ");
    Ok(io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_owned())
}

//! The `barlow` command, as a function that the Python package can call too.

mod apply;
mod console;
mod destination;
mod fields;
mod files;
mod filter;
mod flags;
mod learn;
mod present;
mod reproduce;
mod rewrite;
mod score;
mod separate;

use std::ffi::OsString;

use clap::{Parser, Subcommand};
pub use console::Bar;
use console::Console;
use files::WrongCall;

/// Learn the hidden causes of data with generative models.
#[derive(Parser)]
#[command(name = "barlow", bin_name = "barlow", version, max_term_width = 110)]
struct Call {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: console::Common,
}

#[derive(Subcommand)]
enum Command {
    /// Learn from the built-in photographs and write a report
    Demo(learn::Demo),
    /// Learn a model from data
    #[command(subcommand)]
    Fit(learn::Fit),
    /// Find the hidden causes of each row
    Infer(apply::Infer),
    /// Give the likelihood of data under a model
    Score(score::Score),
    /// Fill in missing values
    Impute(rewrite::Impute),
    /// Unmix a recording into independent sources
    Separate(separate::Separate),
    /// Take some components, such as artefacts, out of data
    Remove(rewrite::Remove),
    /// Generate new rows
    Sample(apply::Sample),
    /// Fit Gabor functions to a model's fields, or to your own
    Fields(fields::Fields),
    /// Pass an image through a steerable pyramid or a sound through gammatones, and normalise the responses
    Filter(filter::Filter),
    /// Write an HTML report on a model
    Report(present::Report),
    /// Say what a data or model file holds, and how it was read
    Show(present::Show),
    /// Redraw the papers' figures, with their numbers beside ours
    Reproduce(reproduce::Reproduce),
}

/// Runs a command line and returns its exit status: 0, 2 for a wrong call, or 1 for any other failure.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let call = match Call::try_parse_from(arguments) {
        Ok(call) => call,
        Err(error) => return error.print().map_or(1, |()| error.exit_code() as u8),
    };
    let console = Console::new(call.common);
    let outcome = match call.command {
        Command::Demo(command) => command.run(&console),
        Command::Fit(command) => command.run(&console),
        Command::Infer(command) => command.run(&console),
        Command::Score(command) => command.run(&console),
        Command::Impute(command) => command.run(&console),
        Command::Separate(command) => command.run(&console),
        Command::Remove(command) => command.run(&console),
        Command::Sample(command) => command.run(&console),
        Command::Fields(command) => command.run(&console),
        Command::Filter(command) => command.run(&console),
        Command::Report(command) => command.run(&console),
        Command::Show(command) => command.run(&console),
        Command::Reproduce(command) => command.run(&console),
    };
    let Err(error) = outcome else { return 0 };
    // A reader such as `head` has all that it wanted.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return 0;
    }
    let (message, status) = match error.downcast_ref() {
        Some(barlow::Error::Option { name, problem }) => (format!("--{} {problem}", flags::flag(name)), 2),
        _ => (error.to_string(), if error.is::<WrongCall>() { 2 } else { 1 }),
    };
    console.tell("error", &message);
    status
}

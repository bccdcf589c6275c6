//! The program's entry point: parses the arguments, runs the command until it ends or Ctrl-C is
//! pressed, and turns the result into an exit status.

use super::arguments::{Arguments, Command};
use super::config::Config;
use super::exit::CommandError;
use super::{
    catalog, diff, drop, dump, follow, load, merge, mirror, publish, query, report, river, rules,
    run, serve, terminal,
};
use crate::system::new_runtime;
use clap::{CommandFactory, Parser};
use std::io;
use std::process::ExitCode;
use tokio::task::JoinError;

/// Returns the definition of quadrat's commands and their flags.
pub fn command() -> clap::Command {
    Arguments::command()
}

/// Runs the command that the process's arguments give.
pub fn main() -> ExitCode {
    let (status, message) = match execute_until_interrupted(Arguments::parse()) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(CommandError::Failed(message)) => (1, message),
        Err(CommandError::Usage(message)) => (2, message),
    };
    terminal::print_fatal_error(&message);
    ExitCode::from(status)
}

fn execute_until_interrupted(arguments: Arguments) -> Result<(), CommandError> {
    let interrupted = result_of_interrupt(&arguments.command);
    let runtime =
        new_runtime().map_err(|error| CommandError::Failed(format!("cannot start: {error}")))?;
    let result = runtime.block_on(async {
        // On a separate thread, the command gets a large stack and cannot delay Ctrl-C.
        let handle = runtime.handle().clone();
        let task = tokio::task::spawn_blocking(move || handle.block_on(execute(arguments)));
        let panicked = |error: JoinError| {
            // A damaged store unwinds with its error.
            let damage = error
                .try_into_panic()
                .ok()
                .and_then(|payload| payload.downcast::<io::Error>().ok());
            Err(CommandError::Failed(
                damage.map_or("quadrat met a fault of its own".into(), |damage| damage.to_string()),
            ))
        };
        tokio::select! {
            joined = task => joined.unwrap_or_else(panicked),
            Ok(()) = tokio::signal::ctrl_c() => interrupted,
        }
    });
    // Dropping the runtime would wait for running tasks. They end with the process instead.
    std::mem::forget(runtime);
    result
}

/// Returns the result that `command` ends with if the user presses Ctrl-C.
fn result_of_interrupt(command: &Command) -> Result<(), CommandError> {
    let message = match command {
        // These commands run until they are interrupted, so an interrupt is no failure.
        Command::Serve(_) => return Ok(()),
        Command::Follow(flags) if !flags.once => return Ok(()),
        Command::Run(_) => {
            "interrupted; the earlier output is untouched, and `run --resume` goes on from here"
        }
        Command::Load(_) | Command::Mirror(_) | Command::Publish(_) => {
            "interrupted; each graph is whole, old or new, and the same command goes on from here"
        }
        Command::Follow(_) => "interrupted; the same command goes on from here",
        _ => "interrupted",
    };
    Err(CommandError::Failed(message.into()))
}

async fn execute(arguments: Arguments) -> Result<(), CommandError> {
    terminal::start_logging(arguments.verbose, arguments.quiet);
    match arguments.command {
        Command::Run(flags) => run::run(*flags).await,
        Command::Merge(flags) => merge::run(flags).await,
        Command::Rules(command) => rules::run(command).await,
        Command::Catalog(command) => catalog::run(command).await,
        Command::Report(flags) => report::run(flags).await,
        Command::Diff(flags) => diff::run(flags).await,
        Command::Load(flags) => load::run(flags).await,
        Command::Mirror(flags) => mirror::run(flags).await,
        Command::Publish(flags) => publish::run(flags).await,
        Command::Drop(flags) => drop::run(flags),
        Command::Follow(flags) => follow::run(flags).await,
        Command::River(flags) => river::run(flags).await,
        Command::Query(flags) => query::run(flags).await,
        Command::Dump(flags) => dump::run(flags).await,
        Command::Serve(flags) => serve::run(flags).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "quadrat", &mut script);
            terminal::print_result(&String::from_utf8_lossy(&script));
            Ok(())
        }
        Command::Schema => {
            terminal::print_result(&format!("{:#}", schemars::schema_for!(Config).as_value()));
            Ok(())
        }
    }
}

//! The `quadrat` program: arguments, config, progress and exit codes.

mod arguments;
mod catalog;
mod config;
mod diagnostics;
mod diff;
mod exit;
mod follow;
mod graphs;
mod load;
mod merge;
mod query;
mod report;
mod river;
mod rules;
mod run;
mod serve;
mod settings;
mod terminal;

use crate::system::new_runtime;
use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use exit::Exit;
use std::process::ExitCode;

/// The commands and their flags.
pub fn command() -> clap::Command {
    Arguments::command()
}

/// Runs the command that the process's arguments give.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let interrupted = match arguments.command {
        Command::Run(_) => {
            "interrupted; the earlier output is untouched, and `run --resume` goes on from here"
        }
        Command::Load(_) | Command::Mirror(_) | Command::Publish(_) => {
            "interrupted; each graph is whole, old or new, and the same command goes on from here"
        }
        Command::Follow(_) => "interrupted; the same command goes on from here",
        _ => "interrupted",
    };
    // They have no other end.
    let is_endless = matches!(&arguments.command, Command::Serve(_))
        || matches!(&arguments.command, Command::Follow(flags) if !flags.once);
    let runtime = new_runtime();
    let outcome = runtime.map_err(|error| Exit::Failed(format!("cannot start: {error}"))).and_then(|runtime| {
        let outcome = runtime.block_on(async {
            // On a thread of its own, the command gets a large stack and cannot hold up Ctrl-C.
            let handle = runtime.handle().clone();
            let command = tokio::task::spawn_blocking(move || handle.block_on(execute(arguments)));
            tokio::select! {
                done = command => done.unwrap_or_else(|_| Err(Exit::Failed("quadrat met a fault of its own".into()))),
                Ok(()) = tokio::signal::ctrl_c() => if is_endless { Ok(()) } else { Err(Exit::Failed(interrupted.into())) },
            }
        });
        // Tasks that are still at work end with the process.
        std::mem::forget(runtime);
        outcome
    });
    let (status, message) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Exit::Failed(message)) => (1, message),
        Err(Exit::Usage(message)) => (2, message),
    };
    terminal::error(&message);
    ExitCode::from(status)
}

async fn execute(arguments: Arguments) -> Result<(), Exit> {
    terminal::start_logging(arguments.verbose, arguments.quiet);
    match arguments.command {
        Command::Run(run) => run::run(*run).await,
        Command::Merge(flags) => merge::run(flags).await,
        Command::Rules(command) => rules::run(command).await,
        Command::Catalog(command) => catalog::run(command).await,
        Command::Report(flags) => report::run(flags).await,
        Command::Diff(flags) => diff::run(flags).await,
        Command::Load(flags) => load::load(flags).await,
        Command::Mirror(flags) => load::mirror(flags).await,
        Command::Publish(flags) => load::publish(flags).await,
        Command::Follow(flags) => follow::run(flags).await,
        Command::River(flags) => river::run(flags).await,
        Command::Serve(flags) => serve::run(flags).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "quadrat", &mut script);
            terminal::to_stdout(&String::from_utf8_lossy(&script));
            Ok(())
        }
        Command::Schema => {
            terminal::to_stdout(&format!("{:#}", schemars::schema_for!(config::Config).as_value()));
            Ok(())
        }
        Command::Drop(flags) => load::drop_graphs(flags),
        Command::Query(flags) => query::query(flags).await,
        Command::Dump(flags) => query::dump(flags).await,
    }
}

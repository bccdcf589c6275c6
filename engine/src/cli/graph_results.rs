//! Reports the result for each graph of `load`, `mirror` and `publish`. A graph that fails does not
//! stop the others, but makes the command fail at its end.

use super::exit::CommandError;
use super::terminal;
use crate::graphs::{GraphError, Loader};

/// Counts the graphs that a command has reported, and those among them that failed.
#[derive(Default)]
pub(super) struct GraphResults {
    graphs: usize,
    failures: usize,
    /// The results that wait for a commit.
    uncommitted: Vec<(String, Result<String, GraphError>)>,
}

impl GraphResults {
    /// Prints one line for `graph`: its message on standard output, or its error on standard error.
    pub fn report(&mut self, graph: &str, result: Result<String, GraphError>) {
        let graph = graph.replace(char::is_control, " ");
        self.graphs += 1;
        match result {
            Ok(message) => terminal::print_line(&format!("{graph}: {message}")),
            Err(error) => {
                self.failures += 1;
                // An error may start with its file's URL, which by default is the graph's name too.
                let error = error.to_string();
                let reason = error.strip_prefix(&format!("{graph}: ")).unwrap_or(&error);
                terminal::print_to_stderr(&format!("error: {graph}: {reason}"));
            }
        }
    }

    /// Like [`Self::report`] for a graph that `loader` has loaded, but waits for the commit, so that
    /// the line is still true after a crash. Commits if that is due, or if the graph `is_last`.
    pub fn report_after_commit(
        &mut self,
        graph: &str,
        result: Result<String, GraphError>,
        loader: &mut Loader,
        is_last: bool,
    ) -> Result<(), GraphError> {
        self.uncommitted.push((graph.into(), result));
        if is_last || loader.is_commit_due() {
            loader.commit()?;
            for (graph, result) in std::mem::take(&mut self.uncommitted) {
                self.report(&graph, result);
            }
        }
        Ok(())
    }

    /// Removes the progress display. Fails if any graph failed.
    pub fn finish(self) -> Result<(), CommandError> {
        terminal::finish_progress();
        let Self { graphs, failures, .. } = self;
        match failures {
            0 => Ok(()),
            _ => Err(CommandError::Failed(format!("{failures} of {graphs} graph(s) failed"))),
        }
    }
}

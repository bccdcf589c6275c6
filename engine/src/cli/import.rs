//! The part that `load` and `mirror` share: the flags that say how graphs are written to the
//! embedded store, the loader that writes them, and the line that reports each graph.

use super::exit::CommandError;
use super::flags::parse_iri;
use super::store::StoreContext;
use super::{provenance, terminal};
use crate::graphs::publish::PublishTarget;
use crate::graphs::{LoadOptions, LoadOutcome, Loader, Placement};
use crate::rdf::read::{Tolerance, count_with_noun};
use crate::rdf::terms::repair_iri;
use crate::store::StoreError;
use crate::store::disk::Writer;
use clap::Args;
use oxigraph::model::NamedNode;
use std::path::PathBuf;

/// The flags that say how graphs are written to the store.
#[derive(Args)]
pub(super) struct ImportFlags {
    /// Add to each graph instead of replacing it
    #[arg(long)]
    append: bool,
    /// Report what would happen, and change nothing
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    /// Refuse a source that has even one invalid statement
    #[arg(long)]
    pub strict: bool,
    /// Continue after a syntax error in Turtle or TriG, and after an invalid file among several
    #[arg(long, conflicts_with = "strict")]
    lenient: bool,
    /// Load a source even if it has not changed; with `mirror`, do not resume an interrupted copy
    #[arg(long)]
    pub force: bool,
    /// Also publish each graph to the external store that this file describes, or to the URL of a
    /// `quadrat serve`; may be repeated
    #[arg(long, value_name = "TRIPLESTORE.yaml|URL")]
    pub to: Vec<PathBuf>,
    /// Write each graph's provenance to a separate graph, instead of the graph itself
    #[arg(long, help_heading = "Provenance")]
    separate_provenance: bool,
    /// Write all provenance to this graph; `one` means a shared graph that quadrat names
    #[arg(long, value_name = "GRAPH|one", value_parser = parse_placement, help_heading = "Provenance")]
    into: Option<Placement>,
    /// Do not record provenance
    #[arg(long, conflicts_with_all = ["separate_provenance", "into"], help_heading = "Provenance")]
    no_provenance: bool,
}

fn parse_placement(text: &str) -> Result<Placement, String> {
    if text.eq_ignore_ascii_case("one") {
        Ok(Placement::One)
    } else {
        parse_iri(text).map(Placement::Into)
    }
}

impl ImportFlags {
    /// Opens the store for writing, and returns its loader. With `--dry-run`, the loader writes to
    /// a temporary folder.
    pub fn open_loader(&self, store: &StoreContext) -> Result<Loader, CommandError> {
        let external_stores = store.external_stores(&self.to)?;
        // The store's path is not recorded, because it would reveal details of this machine to the
        // readers of a published graph.
        let endpoint = external_stores.first().map_or("urn:quadrat:store", PublishTarget::name);
        let endpoint =
            repair_iri(endpoint).unwrap_or(NamedNode::new_unchecked(provenance::DEFAULT_BASE));
        let provenance = provenance::from_environment(self.provenance_placement(), endpoint)?;
        let folder = &store.folder;
        let writer = if self.dry_run { Writer::open_dry_run(folder) } else { Writer::open(folder) };
        Ok(Loader::new(
            writer.map_err(|error| StoreError::new(folder, error))?,
            store.sources.clone(),
            self.load_options(),
            provenance,
            external_stores,
            terminal::show_activity,
        ))
    }

    fn provenance_placement(&self) -> Placement {
        match &self.into {
            Some(placement) => placement.clone(),
            None if self.no_provenance => Placement::Nowhere,
            None if self.separate_provenance => Placement::Apart,
            None => Placement::InGraph,
        }
    }

    fn load_options(&self) -> LoadOptions {
        LoadOptions {
            appends: self.append,
            tolerance: match (self.strict, self.lenient) {
                (true, _) => Tolerance::Strict,
                (_, true) => Tolerance::Lenient,
                _ => Tolerance::Statements,
            },
            forces: self.force,
            is_dry_run: self.dry_run,
        }
    }

    /// Describes the result for one graph, such as "loaded 12 triples, 1 rejected".
    pub fn describe(&self, outcome: &LoadOutcome) -> String {
        let verb = match (self.append, self.dry_run) {
            (true, true) => "would add",
            (true, false) => "added",
            (false, true) => "would load",
            (false, false) => "loaded",
        };
        let mut message = match outcome {
            LoadOutcome { is_unchanged: true, .. } => "unchanged, skipped".into(),
            LoadOutcome { saved_dumps: count @ 1.., .. } => format!("saved {count} dump(s)"),
            _ => format!("{verb} {}", count_with_noun(outcome.triples, "triple")),
        };
        if let [first, rest @ ..] = &outcome.other_graphs[..] {
            message += &format!(", with quads in {first}");
            if !rest.is_empty() {
                message += &format!(" and {} more graph(s)", rest.len());
            }
        }
        if outcome.rejected > 0 {
            message += &format!(", {} rejected", outcome.rejected);
        }
        if outcome.bad_files > 0 {
            message += &format!(", {} bad file(s)", outcome.bad_files);
        }
        if let Some(file) = &outcome.rejects_file {
            message += &format!(" (see {})", file.display());
        }
        if outcome.stores_sent_to > 0 {
            message += &format!(", sent to {} outside store(s)", outcome.stores_sent_to);
        }
        message
    }
}

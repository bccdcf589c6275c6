//! The arguments of the commands that work on graphs, and what those commands share.

use super::arguments::{Common, Limits};
use super::exit::Exit;
use super::settings::Setup;
use super::terminal;
use crate::graphs::publish::Target;
use crate::graphs::{Loader, Opened, Options, Placement, Provenance};
use crate::rdf::read::Tolerance;
use crate::rdf::terms::{repair_iri, typed_iri};
use crate::source::Sources;
use crate::store::StoreError;
use crate::store::disk::Writer;
use clap::Args;
use oxigraph::model::NamedNode;
use std::path::PathBuf;
use std::sync::Arc;

const DEFAULT_BASE: &str = "urn:quadrat:provenance";

/// Which store, and how hosts are asked.
#[derive(Args)]
pub(super) struct StoreFlags {
    /// The embedded store's folder [default: output/store]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    limits: Limits,
}

/// How graphs are taken in.
#[derive(Args)]
pub(super) struct Intake {
    /// Add to each graph, in place of replacing it
    #[arg(long)]
    append: bool,
    /// Say what would happen, and change nothing
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    /// Refuse a source for one bad statement
    #[arg(long)]
    pub strict: bool,
    /// Go on after a syntax error in Turtle or TriG, and after a bad file among several
    #[arg(long, conflicts_with = "strict")]
    lenient: bool,
    /// Load what has not changed too
    #[arg(long)]
    force: bool,
    /// Also send each graph to the outside store that this file describes, or to a `quadrat serve`;
    /// may be repeated
    #[arg(long, value_name = "TRIPLESTORE.yaml|URL")]
    pub to: Vec<PathBuf>,
    /// Keep the provenance of each graph in a graph of its own
    #[arg(long, help_heading = "Provenance")]
    separate_provenance: bool,
    /// Keep all provenance in this graph, or in one that quadrat names
    #[arg(long, value_name = "GRAPH|one", value_parser = placement, help_heading = "Provenance")]
    into: Option<Placement>,
    /// Write none
    #[arg(long, conflicts_with_all = ["separate_provenance", "into"], help_heading = "Provenance")]
    no_provenance: bool,
}

pub(super) fn iri(text: &str) -> Result<NamedNode, String> {
    typed_iri(text).map_err(|error| format!("not an IRI ({error})"))
}

fn placement(text: &str) -> Result<Placement, String> {
    if text.eq_ignore_ascii_case("one") {
        Ok(Placement::One)
    } else {
        iri(text).map(Placement::Into)
    }
}

/// Who works on the graphs at `endpoint`, by the variables that csv2rdf4lod reads.
pub(super) fn provenance(placement: Placement, endpoint: NamedNode) -> Result<Provenance, Exit> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let named = |name: &str| {
        let name = format!("CSV2RDF4LOD_{name}");
        variable(&name)
            .map(|value| iri(&value).map_err(|why| Exit::Usage(format!("{name} is {why}"))))
            .transpose()
    };
    let login =
        ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(variable).unwrap_or("unknown".into());
    let base = named("BASE_URI_OVERRIDE")?.or(named("BASE_URI")?);
    let base = base.unwrap_or(NamedNode::new_unchecked(DEFAULT_BASE));
    if base.as_str().contains('#') {
        return Err(Exit::Usage(
            "CSV2RDF4LOD_BASE_URI is the start of other names, so it cannot have a #".into(),
        ));
    }
    let (account, person) = (named("CONVERT_MACHINE_URI")?, named("CONVERT_PERSON_URI")?);
    let is_personal = account.is_some() || person.is_some();
    Ok(Provenance {
        account: account.and_then(|machine| {
            repair_iri(&format!("{}#{login}", machine.as_str().trim_end_matches('#')))
        }),
        person,
        endpoint: named("PUBLISH_VIRTUOSO_SPARQL_ENDPOINT")?.unwrap_or(endpoint),
        placement,
        base,
        login: is_personal.then_some(login),
    })
}

/// What a command on graphs works with.
pub(super) struct Bench {
    pub sources: Arc<Sources>,
    pub store: PathBuf,
}

impl StoreFlags {
    pub fn open(&self) -> Result<Bench, Exit> {
        let setup = Setup::for_copies(&self.common)?;
        let store = self.store.clone().unwrap_or_else(|| setup.output_path("/output/store"));
        Ok(Bench { sources: setup.connect(setup.http(&self.limits))?, store })
    }
}

impl Intake {
    pub fn options(&self) -> Options {
        Options {
            appends: self.append,
            tolerance: match (self.strict, self.lenient) {
                (true, _) => Tolerance::Strict,
                (_, true) => Tolerance::Lenient,
                _ => Tolerance::Statements,
            },
            forces: self.force,
            is_dry: self.dry_run,
        }
    }
}

impl Bench {
    pub fn targets(&self, files: &[PathBuf]) -> Result<Vec<Target>, Exit> {
        files.iter().map(|file| Ok(Target::open(file, &self.sources, terminal::doing)?)).collect()
    }

    pub fn loader(&self, intake: &Intake) -> Result<Loader, Exit> {
        let placement = match &intake.into {
            Some(placement) => placement.clone(),
            None if intake.no_provenance => Placement::Nowhere,
            None if intake.separate_provenance => Placement::Apart,
            None => Placement::InGraph,
        };
        let targets = self.targets(&intake.to)?;
        // The store's path would tell those who read a published graph about this machine.
        let endpoint = targets.first().map_or("urn:quadrat:store", Target::name);
        let provenance = provenance(
            placement,
            repair_iri(endpoint).unwrap_or(NamedNode::new_unchecked(DEFAULT_BASE)),
        )?;
        let writer =
            if intake.dry_run { Writer::rehearse(&self.store) } else { Writer::open(&self.store) };
        let writer = writer.map_err(|error| StoreError::new(&self.store, error))?;
        Ok(Loader::new(
            writer,
            self.sources.clone(),
            intake.options(),
            provenance,
            targets,
            terminal::doing,
        ))
    }

    /// The store; or `file`, whose triples in no graph go to `graph`.
    pub async fn read(
        &self,
        file: Option<&str>,
        graph: Option<NamedNode>,
        tolerance: Tolerance,
    ) -> Result<Opened, Exit> {
        Ok(match file {
            Some(file) => {
                Opened::of(
                    &[file.into()],
                    graph.as_ref(),
                    &self.sources,
                    tolerance,
                    terminal::doing,
                )
                .await?
            }
            None => Opened::store(&self.store)?,
        })
    }
}

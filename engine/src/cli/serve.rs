//! `quadrat serve`.

use super::arguments::{Common, Limits, positive};
use super::exit::Exit;
use super::report::DEFAULT_TITLE;
use super::settings::Setup;
use super::terminal;
use crate::query::Budget;
use crate::rdf::read::read_text_file;
use crate::server::graphql::Schema;
use crate::server::{Access, ServedData, Service};
use crate::store::StoreError;
use crate::store::disk::{self, Writer};
use clap::Args;
use itertools::Itertools;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;
use tokio::net::TcpListener;
use url::Url;

const TOKEN: &str = "QUADRAT_SERVE_TOKEN";
/// For one query, with its answer.
const MAX_BYTES: usize = 1 << 30;

#[derive(Args)]
pub(super) struct ServeFlags {
    /// RDF files in place of the store, such as an index and its status file
    #[arg(value_name = "FILE", conflicts_with = "store")]
    files: Vec<String>,
    /// The embedded store's folder [default: output/store]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Where to listen; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:7800")]
    bind: String,
    /// A GraphQL mapping, in place of those that are built in; may be repeated
    #[arg(long, value_name = "FILE")]
    mapping: Vec<PathBuf>,
    /// What stands at the top of each page
    #[arg(long, default_value = DEFAULT_TITLE)]
    title: String,
    #[command(flatten)]
    common: Common,
    /// A site whose pages may read the server, such as https://example.org, or *; may be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = origin, help_heading = "Access")]
    allow_origin: Vec<String>,
    /// A name that the server goes by besides localhost, as behind a proxy; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Access")]
    allow_host: Vec<String>,
    /// Time for one query
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = positive, help_heading = "Limits")]
    timeout: f64,
    /// Rows or triples in one answer; a query that has more is refused, and never cut
    #[arg(long, value_name = "N", default_value = "1000000", help_heading = "Limits")]
    max_rows: NonZeroUsize,
}

fn origin(text: &str) -> Result<String, String> {
    let origin = Url::parse(text.trim()).ok().map(|url| url.origin()).filter(url::Origin::is_tuple);
    let any = (text == "*").then(|| text.into());
    origin
        .map(|own| own.ascii_serialization())
        .or(any)
        .ok_or_else(|| "expected such as https://example.org, or *".into())
}

fn schema(files: &[PathBuf]) -> Result<Schema, Exit> {
    let read = |path: &PathBuf| {
        read_text_file(path, 4 << 20)
            .map(|text| (path.display().to_string(), text))
            .map_err(|error| Exit::Usage(format!("{}: {error}", path.display())))
    };
    Schema::new(&files.iter().map(read).try_collect::<_, Vec<_>, _>()?).map_err(Exit::from)
}

async fn shelf(flags: &ServeFlags, takes_writes: bool) -> Result<ServedData, Exit> {
    let setup = Setup::for_copies(&flags.common)?;
    let folder = match &flags.files[..] {
        [] => flags.store.clone().unwrap_or_else(|| setup.output_path("/output/store")),
        [only] if disk::is_store(only.as_ref()) => only.into(),
        files => {
            return Ok(ServedData::of_files(
                files.to_vec(),
                setup.connect(setup.http(&Limits::default()))?,
                terminal::doing,
            )
            .await?);
        }
    };
    if !disk::is_store(&folder) {
        if !takes_writes {
            return Err(Exit::Usage(format!(
                "{} is not a store; `quadrat load` makes one, and `quadrat serve output/index.trig` serves an index",
                folder.display()
            )));
        }
        Writer::open(&folder).map_err(|error| StoreError::new(&folder, error))?;
    }
    Ok(ServedData::of_store(&folder)?)
}

pub(super) async fn run(flags: ServeFlags) -> Result<(), Exit> {
    let token =
        std::env::var(TOKEN).ok().map(|own| own.trim().to_owned()).filter(|own| !own.is_empty());
    let (schema, shelf) = (schema(&flags.mapping)?, shelf(&flags, token.is_some()).await?);
    let bound = TcpListener::bind(&flags.bind).await.and_then(|own| Ok((own.local_addr()?, own)));
    let (address, listener) = bound.map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidInput => Exit::Usage(format!(
            "--bind takes ADDRESS:PORT, such as 127.0.0.1:7800, and not {:?}",
            flags.bind
        )),
        _ => Exit::Failed(format!(
            "cannot listen on {}: {error}; --bind chooses another address",
            flags.bind
        )),
    })?;
    let hosts = flags
        .allow_host
        .iter()
        .map(|own| own.split(':').next().unwrap_or(own).trim().to_lowercase())
        .collect_vec();
    let service = Service {
        access: Access {
            origins: flags.allow_origin,
            hosts: (address.ip().is_loopback() || !hosts.is_empty()).then_some(hosts),
            token,
        },
        budget: Budget {
            time: Duration::from_secs_f64(flags.timeout),
            rows: flags.max_rows.get(),
            bytes: MAX_BYTES,
        },
        title: flags.title,
        schema,
        shelf,
    };
    let _ = rlimit::increase_nofile_limit(1 << 16);
    terminal::to_stdout(&format!(
        "Pages:   http://{address}/\nSPARQL:  http://{address}/sparql\nGraphQL: http://{address}/graphql"
    ));
    service.serve(listener).await.map_err(|error| Exit::Failed(error.to_string()))
}

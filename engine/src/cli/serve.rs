//! `quadrat serve`: starts the HTTP server that offers the embedded store, or some RDF files, as a
//! SPARQL endpoint, a GraphQL API and web pages.

use super::exit::CommandError;
use super::flags::{ConfigFlags, LimitFlags, parse_positive};
use super::report::DEFAULT_TITLE;
use super::settings::CommandSettings;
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

/// The environment variable with the Bearer token that allows clients to write.
const TOKEN_VARIABLE: &str = "QUADRAT_SERVE_TOKEN";
/// The most bytes that one query may use, including its response.
const MAX_QUERY_MEMORY: usize = 1 << 30;

#[derive(Args)]
pub(super) struct ServeFlags {
    /// RDF files to serve instead of the store, such as an index and its status file
    #[arg(value_name = "FILE", conflicts_with = "store")]
    files: Vec<String>,
    /// The embedded store's folder [default: output/store]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// The address to listen on; port 0 means any free port
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:7800")]
    bind: String,
    /// A GraphQL mapping to serve instead of the built-in mappings; may be repeated
    #[arg(long, value_name = "FILE")]
    mapping: Vec<PathBuf>,
    /// The title at the top of each page
    #[arg(long, default_value = DEFAULT_TITLE)]
    title: String,
    #[command(flatten)]
    common: ConfigFlags,
    /// Let web pages from this origin, such as `https://example.org` or `*`, read the server; may be
    /// repeated
    #[arg(long, value_name = "ORIGIN", value_parser = parse_origin, help_heading = "Access")]
    allow_origin: Vec<String>,
    /// Accept this name in the Host header besides localhost, as behind a proxy; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Access")]
    allow_host: Vec<String>,
    /// The time limit for one query
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = parse_positive, help_heading = "Limits")]
    timeout: f64,
    /// The most rows or triples in one result; a larger result is refused, and never truncated
    #[arg(long, value_name = "N", default_value = "1000000", help_heading = "Limits")]
    max_rows: NonZeroUsize,
}

/// Parses `*`, or a URL of which only the scheme, host and port are kept.
fn parse_origin(text: &str) -> Result<String, String> {
    let origin = Url::parse(text.trim()).ok().map(|url| url.origin()).filter(url::Origin::is_tuple);
    let wildcard = (text == "*").then(|| text.into());
    origin
        .map(|origin| origin.ascii_serialization())
        .or(wildcard)
        .ok_or_else(|| "expected such as https://example.org, or *".into())
}

/// Builds the GraphQL schema from the mapping `files`, or from the built-in ones if there are none.
fn read_graphql_schema(files: &[PathBuf]) -> Result<Schema, CommandError> {
    let read = |path: &PathBuf| {
        read_text_file(path, 4 << 20)
            .map(|text| (path.display().to_string(), text))
            .map_err(|error| CommandError::Usage(format!("{}: {error}", path.display())))
    };
    Schema::new(&files.iter().map(read).try_collect::<_, Vec<_>, _>()?).map_err(CommandError::from)
}

/// Opens the RDF files or the store to serve. A missing store is created if `accepts_writes`.
async fn open_data(flags: &ServeFlags, accepts_writes: bool) -> Result<ServedData, CommandError> {
    let settings = CommandSettings::read_for_copying(&flags.common)?;
    let folder = match &flags.files[..] {
        [] => flags.store.clone().unwrap_or_else(|| settings.output_path("/output/store")),
        [only] if disk::is_store(only.as_ref()) => only.into(),
        files => {
            return Ok(ServedData::of_files(
                files.to_vec(),
                settings.open_sources(&LimitFlags::default())?,
                terminal::show_activity,
            )
            .await?);
        }
    };
    if !disk::is_store(&folder) {
        if !accepts_writes {
            return Err(CommandError::Usage(format!(
                "{} is not a store; `quadrat load` makes one, and `quadrat serve output/index.trig` serves an index",
                folder.display()
            )));
        }
        Writer::open(&folder).map_err(|error| StoreError::new(&folder, error))?;
    }
    Ok(ServedData::of_store(&folder)?)
}

pub(super) async fn run(flags: ServeFlags) -> Result<(), CommandError> {
    let token = std::env::var(TOKEN_VARIABLE)
        .ok()
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty());
    let schema = read_graphql_schema(&flags.mapping)?;
    let data = open_data(&flags, token.is_some()).await?;
    let bound = TcpListener::bind(&flags.bind)
        .await
        .and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound.map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidInput => CommandError::Usage(format!(
            "--bind takes ADDRESS:PORT, such as 127.0.0.1:7800, and not {:?}",
            flags.bind
        )),
        _ => CommandError::Failed(format!(
            "cannot listen on {}: {error}; --bind chooses another address",
            flags.bind
        )),
    })?;
    let hosts = flags
        .allow_host
        .iter()
        .map(|host| host.split(':').next().unwrap_or(host).trim().to_lowercase())
        .collect_vec();
    let service = Service {
        access: Access {
            origins: flags.allow_origin,
            // `None` accepts any `Host` header.
            hosts: (address.ip().is_loopback() || !hosts.is_empty()).then_some(hosts),
            token,
        },
        budget: Budget {
            time: Duration::from_secs_f64(flags.timeout),
            rows: flags.max_rows.get(),
            bytes: MAX_QUERY_MEMORY,
        },
        title: flags.title,
        schema,
        data,
    };
    // Each connection needs a file descriptor. If the limit cannot be raised, the old one will do.
    let _ = rlimit::increase_nofile_limit(1 << 16);
    terminal::print_result(&format!(
        "Pages:   http://{address}/\nSPARQL:  http://{address}/sparql\nGraphQL: http://{address}/graphql"
    ));
    service.serve(listener).await.map_err(|error| CommandError::Failed(error.to_string()))
}

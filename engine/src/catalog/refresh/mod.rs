//! `quadrat catalog refresh`: adds to a catalog file the endpoints and datasets that registries
//! list. A registry is another catalog, a SPARQL endpoint or a JSON API. An endpoint stays in the
//! file even if no registry lists it any more.

mod address;
mod config;
mod json;
mod merge;
mod registry;
mod run;

pub use config::RegistryConfig;
pub use registry::Registry;
pub use run::refresh;

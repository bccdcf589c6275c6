//! Renders HTML from Askama templates. The *report* is a static site about an index and a status
//! file, which works from disk and fetches nothing. `quadrat serve` shows it too, with further pages.
//!
//! Askama escapes whatever goes into a page, and only [`text::safe_link`] makes a link of a URL
//! from the data.

mod chart;
mod diagram;
mod endpoint;
mod examples;
mod overview;
mod report;
mod search;
pub mod server_pages;
mod site;
pub mod text;
mod uptime;

pub use report::{Report, SiteInfo};
pub use site::{ASSETS, SiteError, write_site};

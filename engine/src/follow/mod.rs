//! `quadrat follow`: keeps a replica of a part of a dataset up to date from the dataset's
//! changesets.
//!
//! - A *feed* is a series of numbered *changesets*, which list added and removed triples.
//! - An *interest* is a graph pattern, with an optional part, that selects the triples to
//!   replicate.
//! - A *target* is the embedded store or the SPARQL endpoint that holds a *replica*.
//! - A *partial match* is a triple that matches one triple pattern of an interest, but is in no
//!   solution of the interest yet.
//! - A *cursor* records how far one replica has followed one feed.
//!
//! [`read_subscriptions`] reads an interest file, and [`Follower`] brings its replicas up to date.

mod apply;
mod consumer;
mod cursor;
mod endpoint;
mod error;
mod feed;
mod follower;
mod interest_file;
mod interest_node;
mod join;
mod known;
mod literals;
mod location;
mod matching;
mod options;
mod output_feed;
mod pattern;
mod rebuild;
mod remote_target;
mod replica;
mod seed;
mod start;
mod state;
mod status;
mod subscription;
mod target;

pub use error::FollowError;
pub use follower::Follower;
pub use interest_file::read_subscriptions;
pub use options::{FollowOptions, Seed, StartPosition};
pub use status::ReplicaStatus;

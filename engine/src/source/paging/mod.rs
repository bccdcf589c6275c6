//! Gets the complete result of a query from an endpoint that may truncate its responses.
//! `complete` decides whether pages are needed, and `strategies` fetches them.

mod complete;
mod pager;
mod pages;
mod strategies;

pub(super) use complete::select;

//! Drawing from another application's counter, on real servers.

mod awkward_schemas;
mod blocking;
mod by_url;
mod hibernate;
mod sequences;
mod tables;

use id_core::{ExternalConfig, Refill, Scheme};

/// Takes `values` of the counter at a time, and nothing ahead.
fn fixed(scheme: Scheme, values: u64) -> ExternalConfig {
    ExternalConfig::new(scheme).refill(Refill::fixed(values))
}

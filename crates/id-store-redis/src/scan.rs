//! Listing the records, one SCAN step to a page.

use id_core::store::{List, Page};
use id_core::{Error, ErrorKind, Result};

use crate::connection::Connection;
use crate::deployment::Deployment;
use crate::keys;
use crate::target::Target;

const KEYS_PER_STEP: u32 = 2000;

/// A cursor is `FIRST_SLOT:POSITION`. SCAN covers one primary, so the primary's lowest slot says which.
/// The position is SCAN's own cursor, which is 0 at the start.
fn parse_cursor(text: &str) -> Option<(u16, u64)> {
    let (first_slot, position) = text.split_once(':')?;
    Some((first_slot.parse().ok()?, position.parse().ok()?))
}

pub(crate) async fn scan(deployment: &Deployment, target: &Target, list: &List) -> Result<Page> {
    let (first_slot, mut position) = match &list.cursor {
        None => (0, 0),
        Some(text) => parse_cursor(text).ok_or_else(|| {
            Error::new(ErrorKind::InvalidInput, "that is not a listing's cursor")
                .with_context(target)
        })?,
    };
    let mut primaries = deployment.primaries().await?;
    primaries.retain(|primary| primary.first_slot >= first_slot);
    let Some(primary) = primaries.first() else {
        return Ok(Page::new(Vec::new(), None));
    };
    if primary.first_slot != first_slot {
        position = 0;
    }

    let mut step = redis::cmd("SCAN");
    step.arg(position).arg("COUNT").arg(KEYS_PER_STEP);
    step.arg("MATCH")
        .arg(keys::pattern(&target.prefix, &list.prefix));
    let ask = |connection: Connection| async move { connection.ask(&step).await };
    let (position, found): (u64, Vec<Vec<u8>>) = primary.server.call(ask).await?;

    let next = match position {
        0 => primaries
            .get(1)
            .map(|next| format!("{}:0", next.first_slot)),
        _ => Some(format!("{}:{position}", primary.first_slot)),
    };
    let name = |key: &Vec<u8>| keys::name(&target.prefix, str::from_utf8(key).ok()?);
    let names = found.iter().filter_map(name).collect();
    Ok(Page::new(names, next))
}

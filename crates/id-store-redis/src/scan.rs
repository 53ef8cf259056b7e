//! Listing the records, one SCAN step to a page.

use std::fmt;

use id_core::store::{List, Page};
use id_core::{Error, ErrorKind, Result};

use crate::connection::Connection;
use crate::deployment::Deployment;
use crate::keys;
use crate::target::Target;

const KEYS_PER_STEP: u32 = 2000;

/// Where a listing goes on. SCAN covers one primary, so this also says which.
struct Cursor {
    /// The lowest slot of the primary.
    first_slot: u16,
    /// SCAN's own cursor. It is 0 at the start.
    position: u64,
}

impl Cursor {
    fn start_of(first_slot: u16) -> Self {
        Self {
            first_slot,
            position: 0,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (first_slot, position) = text.split_once(':')?;
        Some(Self {
            first_slot: first_slot.parse().ok()?,
            position: position.parse().ok()?,
        })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.first_slot, self.position)
    }
}

pub(crate) async fn scan(deployment: &Deployment, target: &Target, list: &List) -> Result<Page> {
    let mut cursor = match &list.cursor {
        None => Cursor::start_of(0),
        Some(text) => Cursor::parse(text).ok_or_else(|| {
            Error::new(ErrorKind::InvalidInput, "that is not a listing's cursor")
                .with_context(target)
        })?,
    };
    let mut primaries = deployment.primaries().await?;
    primaries.retain(|primary| primary.first_slot >= cursor.first_slot);
    let Some(primary) = primaries.first() else {
        return Ok(Page::new(Vec::new(), None));
    };
    if primary.first_slot != cursor.first_slot {
        cursor = Cursor::start_of(primary.first_slot);
    }

    let mut step = redis::cmd("SCAN");
    step.arg(cursor.position).arg("COUNT").arg(KEYS_PER_STEP);
    step.arg("MATCH")
        .arg(keys::pattern(&target.prefix, &list.prefix));
    let ask = |connection: Connection| async move { connection.ask(&step).await };
    let (position, found): (u64, Vec<Vec<u8>>) = primary.server.call(ask).await?;

    let next = match position {
        0 => primaries
            .get(1)
            .map(|next| Cursor::start_of(next.first_slot)),
        _ => Some(Cursor { position, ..cursor }),
    };
    let name = |key: &Vec<u8>| keys::name(&target.prefix, str::from_utf8(key).ok()?);
    let names = found.iter().filter_map(name).collect();
    Ok(Page::new(names, next.map(|cursor| cursor.to_string())))
}

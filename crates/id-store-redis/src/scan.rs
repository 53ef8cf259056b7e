//! Listing the records.

use id_core::store::{List, Page};
use id_core::{ErrorKind, Result};

use crate::connection::Connection;
use crate::keys;
use crate::target::Target;

const SCAN_COUNT: u32 = 2000;

/// One SCAN step. The page's cursor is `SLOT:CURSOR`, because SCAN covers one primary.
pub(crate) async fn scan(mut connection: Connection, target: &Target, list: &List) -> Result<Page> {
    let (slot, cursor) = (list.cursor.as_deref().unwrap_or("0:0").split_once(':'))
        .and_then(|(slot, cursor)| slot.parse::<u16>().ok().zip(cursor.parse::<u64>().ok()))
        .ok_or_else(|| target.error(ErrorKind::InvalidInput, "that is not a listing's cursor"))?;
    let step = async {
        let primaries = connection.primaries().await?;
        let mut primaries = primaries.iter().filter(|it| it.slot >= slot);
        let Some(primary) = primaries.next() else {
            return Ok(Page::new(Vec::new(), None));
        };
        let mut scan = redis::cmd("SCAN");
        scan.arg(if primary.slot == slot { cursor } else { 0 });
        scan.arg("COUNT").arg(SCAN_COUNT).arg("MATCH");
        scan.arg(keys::pattern(&target.prefix, &list.prefix));
        let (cursor, found): (u64, Vec<Vec<u8>>) = connection.ask(primary, &scan).await?;
        let next = match cursor {
            0 => primaries.next().map(|next| format!("{}:0", next.slot)),
            _ => Some(format!("{}:{cursor}", primary.slot)),
        };
        let name = |key: &Vec<u8>| keys::name(&target.prefix, str::from_utf8(key).ok()?);
        Ok(Page::new(found.iter().filter_map(name).collect(), next))
    };
    step.await.map_err(|error| target.failed(error))
}

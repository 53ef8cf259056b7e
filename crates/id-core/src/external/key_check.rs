//! Refusing a counter that can still give a key that exists, which may mean a wrong scheme.

use super::config::ExternalConfig;
use super::known::{Known, check_grant};
use super::source::{ExternalSource, Inspection, Take};
use crate::model::Run;
use crate::retry::contended;
use crate::{Error, ErrorKind, Result, Scheme};

/// Returns any IDs that it had to draw for that.
pub(super) async fn check_keys(
    source: &dyn ExternalSource,
    config: &ExternalConfig,
    inspection: &Inspection,
    known: &mut Known,
) -> Result<Vec<Run>> {
    if inspection.has_unread_keys {
        let error = Error::new(ErrorKind::Refused, "finding the largest key takes too long");
        return Err(
            error.with_remedy("index that column, raise the store's timeout, or call `unchecked`")
        );
    }
    let key = known.key_to_pass(inspection);
    if let Some(position) = inspection.counter.last {
        known.check_position(position, key)?;
    }
    if inspection.counter.last.is_some() || inspection.largest_key.is_none() {
        return Ok(Vec::new());
    }
    // Only a draw shows where such a sequence stands.
    let take = async |count| {
        let request = Take::new(count, 0, i64::MAX);
        let taken = source.take(request).await?;
        check_grant(request, &taken)?;
        if taken.before.run != inspection.counter.run {
            return Err(contended());
        }
        Ok(taken)
    };
    loop {
        let taken = take(1).await?;
        let position = known.position_before(&taken);
        let checked = position.map_or(Ok(()), |position| known.check_position(position, key));
        // A value from this connection's own cache leaves the sequence as it was, and shows nothing.
        if checked.is_err() && taken.before.is_cached && take(0).await?.before.last.is_none() {
            continue;
        }
        // Its step shows only now, and the key may be another node's.
        if checked.is_err() && !taken.before.is_cached && config.scheme == Scheme::Plain {
            let again = source.inspect().await?;
            if let (Some(position), None) = (again.counter.last, again.largest_own_key) {
                *known = Known::new(config, &again)?;
                known.check_position(position, None)?;
                return Ok(Vec::new());
            }
        }
        checked?;
        return known.accept(&taken, None);
    }
}

//! Refusing a counter that can still give a key that exists, which may mean a wrong scheme.

use super::config::ExternalConfig;
use super::known::{Known, check_grant};
use super::{ExternalSource, Inspection, Take};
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
    let key = key_to_pass(source, config.scheme, inspection).await?;
    let check =
        |known: &Known, position| check_position(source, config.scheme, known, position, key);
    if let Some(position) = inspection.counter.last {
        check(known, position)?;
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
        let checked = position.map_or(Ok(()), |position| check(known, position));
        // A value from this connection's own cache leaves the sequence as it was, and shows nothing.
        if checked.is_err() && taken.before.is_cached && take(0).await?.before.last.is_none() {
            continue;
        }
        // Its step shows only now, and the key may be another node's, or only its limit.
        if checked.is_err() && !taken.before.is_cached && config.scheme == Scheme::Plain {
            let again = source.inspect().await?;
            let key = key_to_pass(source, config.scheme, &again).await?;
            if let (Some(position), None) = (again.counter.last, key) {
                *known = Known::new(config, &again)?;
                known.check_not_negative(position)?;
                return Ok(Vec::new());
            }
        }
        checked?;
        return known.accept(&taken, None);
    }
}

async fn key_to_pass(
    source: &dyn ExternalSource,
    scheme: Scheme,
    inspection: &Inspection,
) -> Result<Option<i64>> {
    let limiting_key = (inspection.limiting_key).filter(|_| scheme.has_keys_as_values());
    Ok(match (scheme, limiting_key) {
        (Scheme::Plain, Some(_)) => None,
        (Scheme::Plain, None) => inspection.largest_own_key,
        (_, Some(limit)) => source.largest_key(1..=limit - 1, 1).await?,
        (_, None) => inspection.largest_key,
    })
}

/// Fails if a counter that stands at `position` can still give `key`, or an ID below it.
fn check_position(
    source: &dyn ExternalSource,
    scheme: Scheme,
    known: &Known,
    position: i64,
    key: Option<i64>,
) -> Result<()> {
    known.check_not_negative(position)?;
    let highest = known.sharing.highest_given(position).max(0);
    let Some(key) = key.filter(|&key| key > highest) else {
        return Ok(());
    };
    let problem = format!(
        "the largest key is {key}, but with the scheme {scheme:?} this counter can have given out \
         no ID above {highest}"
    );
    let remedy = format!(
        "check the scheme and the key column against the other writers' configuration. If rows \
         were imported with their own keys, {}",
        how_to_raise(source, scheme)
    );
    Err(Error::new(ErrorKind::Mismatch, problem).with_remedy(remedy))
}

/// The source's own advice is for a counter whose values are keys.
pub(super) fn how_to_raise(source: &dyn ExternalSource, scheme: Scheme) -> String {
    let advice = source
        .how_to_raise()
        .filter(|_| scheme.has_keys_as_values());
    advice.unwrap_or_else(|| "move the counter past them".into())
}

//! Changing the settings of a counter that may be in doubt, and so cannot be opened.

use super::records::read;
use crate::counter::{Counter, Mark};
use crate::model::Kind;
use crate::retry::{DEFAULT_TIMEOUT, ROUNDS, contended, once};
use crate::sequence::alter_sequence;
use crate::{Alteration, Result};

pub(super) async fn alter(counter: &Counter, alteration: Alteration) -> Result<()> {
    for _ in 0..ROUNDS {
        let snapshot = read(counter).await?;
        let kind = match snapshot.definition.kind {
            Kind::HiLo(formula) => Kind::HiLo(alteration.widened_hilo(formula)?),
            Kind::Sequence(spec) if snapshot.in_doubt() => {
                Kind::Sequence(alteration.widened_in_doubt(spec)?)
            }
            Kind::Sequence(_) => return alter_sequence(counter, &snapshot, alteration).await,
            other => return Err(other.is_not("hilo or a sequence")),
        };
        if kind == snapshot.definition.kind {
            return Ok(());
        }
        // The stamp and any doubt stay as they are.
        let definition = snapshot.definition.with_kind(kind);
        let replace = counter.replace(&snapshot, &definition, Mark::Keep);
        if once(DEFAULT_TIMEOUT, replace).await?.is_some() {
            return Ok(());
        }
    }
    Err(contended())
}

//! Writing to a 32-bit column, where the library leaves the check to us.

#[derive(Debug, thiserror::Error)]
#[error("the ID {0} does not fit a 32-bit column; widen the column to BIGINT")]
pub(super) struct DoesNotFit(i64);

pub(super) fn narrow(number: i64) -> Result<i32, DoesNotFit> {
    number.try_into().map_err(|_| DoesNotFit(number))
}

//! The stored settings of a sequence, and which of them are valid together.

use super::{IntegerType, Room, Series, Shape};
use crate::{Error, Result};

/// All that is stored of a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spec {
    pub integer_type: IntegerType,
    /// Where a bare restart goes.
    pub start: i64,
    pub series: Series,
    /// An alteration that has begun. Nothing is reserved until it is finished.
    pub pending: Option<Shape>,
}

impl Spec {
    pub fn check(&self) -> Result<()> {
        let Series {
            shape,
            origin,
            spent,
        } = self.series;
        self.check_shape(shape)?;
        self.pending
            .map_or(Ok(()), |shape| self.check_shape(shape))?;
        // `reshaped` can leave a spent origin past the end, and nowhere else out of bounds.
        if !(spent && shape.is_past(origin, shape.ends().1)) {
            shape.check_within("the current value", origin)?;
        }
        Ok(())
    }

    pub fn room(&self, mark: i64) -> Room {
        self.series.room(self.start, mark)
    }

    /// The settings and the mark once a pending alteration, if there is one, has been finished.
    pub fn finished(mut self, mark: i64) -> (Self, i64) {
        let Some(shape) = self.pending.take() else {
            return (self, mark);
        };
        self.series = self.series.reshaped(mark, shape);
        (self, 0)
    }

    fn check_shape(&self, shape: Shape) -> Result<()> {
        let (Shape { min, max, .. }, integer_type) = (shape, self.integer_type);
        if shape.increment == 0 {
            return Err(Error::invalid("increment must not be 0"));
        }
        integer_type.check("min", min)?;
        integer_type.check("max", max)?;
        if min >= max {
            return Err(Error::invalid(format!("min {min} must be below max {max}")));
        }
        shape.check_within("start", self.start)
    }
}

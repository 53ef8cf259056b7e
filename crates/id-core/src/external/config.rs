//! The settings of an `ExternalIds`.

use crate::config::{BaseConfig, time_settings};
use crate::{Error, Refill, Result, Scheme};

/// The settings of an [`ExternalIds`](crate::ExternalIds). A [`Scheme`] alone converts into one.
///
/// Nothing here is stored, so every process must give the right scheme.
#[derive(Clone, Debug)]
pub struct ExternalConfig {
    pub(super) scheme: Scheme,
    pub(super) max: i64,
    pub(super) refill: Refill,
    /// Its name is empty, since the source has one.
    pub(super) base: BaseConfig,
}

time_settings!(ExternalConfig);

impl ExternalConfig {
    /// The defaults, for a counter whose other writers follow `scheme`.
    pub fn new(scheme: Scheme) -> Self {
        Self {
            scheme,
            max: i64::MAX,
            refill: Refill::adaptive(),
            base: BaseConfig::new(""),
        }
    }

    /// The highest ID. The counter's own end and the key column's type also limit the IDs.
    #[must_use]
    pub fn max(mut self, max: i64) -> Self {
        self.max = max;
        self
    }

    /// How much this handle reserves at a time. The default is [`Refill::adaptive`]. A fixed refill
    /// counts the counter's values, so `fixed(2)` on a `Pooled(50)` sequence is 100 IDs.
    #[must_use]
    pub fn refill(mut self, refill: Refill) -> Self {
        self.refill = refill;
        self
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.max < 1 {
            let max = self.max;
            return Err(Error::invalid(format!("max must be at least 1, not {max}")));
        }
        if self.base.timeout.is_zero() {
            return Err(Error::invalid("timeout must be above zero"));
        }
        self.scheme.check()?;
        self.refill.check()
    }
}

impl From<Scheme> for ExternalConfig {
    fn from(scheme: Scheme) -> Self {
        Self::new(scheme)
    }
}

//! The settings that every generator's config has, and the rule for names.

use std::time::Duration;

use crate::clock::Time;
use crate::retry::DEFAULT_TIMEOUT;
use crate::{Error, Result};

const MAX_NAME_BYTES: usize = 255;

/// As good as for ever, and safe to add to an instant.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Debug)]
pub(crate) struct BaseConfig {
    pub name: String,
    pub create_if_missing: bool,
    pub timeout: Duration,
    pub time: Time,
}

impl BaseConfig {
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            create_if_missing: false,
            timeout: DEFAULT_TIMEOUT,
            time: Time::default(),
        }
    }

    pub fn check(&self) -> Result<()> {
        let name = &self.name;
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(Error::invalid(format!(
                "a counter's name must be 1 to {MAX_NAME_BYTES} bytes long, not {}",
                name.len()
            )));
        }
        if name.contains(char::is_control) {
            return Err(Error::invalid("a name must not hold control characters").about(name));
        }
        if self.timeout.is_zero() {
            return Err(Error::invalid("timeout must be above zero").about(name));
        }
        Ok(())
    }
}

/// A config with a counter's name.
pub(crate) trait Config: Clone + Send + Sync {
    fn base(&self) -> &BaseConfig;
    fn base_mut(&mut self) -> &mut BaseConfig;
}

/// Gives a config, which has a `base` field, the setters that every generator has.
macro_rules! time_settings {
    ($config:ident) => {
        impl $config {
            /// How long a call waits for the store before it fails. The default is 5 s.
            #[must_use]
            pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
                self.base.timeout = timeout.min($crate::config::MAX_WAIT);
                self
            }

            /// Takes the time from `clock` in place of the system's.
            #[must_use]
            pub fn clock(mut self, clock: impl $crate::Clock) -> Self {
                self.base.time = $crate::clock::Time::new(clock);
                self
            }
        }
    };
}
pub(crate) use time_settings;

/// As [`time_settings`], with what a counter of our own adds. The config has a `new`.
macro_rules! base_settings {
    ($config:ident) => {
        $crate::config::time_settings!($config);

        impl $config {
            /// Lets `open` create the counter.
            ///
            /// On a guarded store, a missing counter may be a lost one. So there this is only for a
            /// paced HiLo or a Snowflake, which is also created again if it vanishes later. Any other
            /// needs `create`.
            #[must_use]
            pub fn create_if_missing(mut self, create: bool) -> Self {
                self.base.create_if_missing = create;
                self
            }
        }

        impl $crate::config::Config for $config {
            fn base(&self) -> &$crate::config::BaseConfig {
                &self.base
            }

            fn base_mut(&mut self) -> &mut $crate::config::BaseConfig {
                &mut self.base
            }
        }

        impl<Name: Into<String>> From<Name> for $config {
            fn from(name: Name) -> Self {
                Self::new(name)
            }
        }
    };
}
pub(crate) use base_settings;

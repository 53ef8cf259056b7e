//! The options that every server's URL has.

use std::time::Duration;

use crate::setting::one_of;
use crate::store::{Durability, Finding};
use crate::{Error, ErrorKind, Result};

/// The URL options `durability`, `timeout_ms` and `accept_risk`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreOptions {
    /// Whether the server is declared able to lose a committed write.
    pub durability: Durability,
    /// Whether the user chose that durability. If not, it is the store's default.
    pub is_durability_chosen: bool,
    /// The longest that one call may take, connecting included. The default of 3 s is under the
    /// generators' timeout, so that their callers get to see which host is silent.
    pub timeout: Duration,
    /// Whether to use a server that would otherwise be refused as unsafe.
    pub accept_risk: bool,
    /// How this store's user sets that, as an error tells them. By default it is in the URL.
    pub how_to_accept_risk: &'static str,
}

impl StoreOptions {
    /// The defaults, for a store whose durability is `durability` unless its URL says otherwise.
    pub fn new(durability: Durability) -> Self {
        Self {
            durability,
            is_durability_chosen: false,
            timeout: Duration::from_secs(3),
            accept_risk: false,
            how_to_accept_risk: "add accept_risk=true to the store's URL",
        }
    }

    /// Sets the durability that the user has asked for.
    pub fn choose_durability(&mut self, durability: Durability) {
        (self.durability, self.is_durability_chosen) = (durability, true);
    }

    /// Takes one option from [`read_options`](super::read_options). Returns false if it is not one
    /// of these three.
    ///
    /// # Errors
    /// `InvalidInput`, saying which values the option takes.
    pub fn read(&mut self, key: &str, value: &str) -> Result<bool> {
        match key {
            "durability" => self.choose_durability(value.parse()?),
            "timeout_ms" => self.timeout = parse_timeout(value)?,
            "accept_risk" => {
                self.accept_risk = one_of(key, value, &[("true", true), ("false", false)])?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Refuses a server on which `risk` voids the promise, unless the user has accepted that. The
    /// store's audit should report the risk either way.
    ///
    /// # Errors
    /// `Refused`, with the risk, its fix, and the option that accepts it.
    pub fn refuse_unless_accepted(&self, risk: &Finding) -> Result<()> {
        if self.accept_risk {
            return Ok(());
        }
        let remedy = format!(
            "{}. To go on although IDs may then repeat, {}",
            risk.fix, self.how_to_accept_risk
        );
        Err(Error::new(ErrorKind::Refused, &risk.problem).with_remedy(remedy))
    }
}

fn parse_timeout(text: &str) -> Result<Duration> {
    match text.trim().parse() {
        Ok(ms @ 1..=3_600_000) => Ok(Duration::from_millis(ms)),
        _ => Err(Error::invalid(
            "timeout_ms must be a whole number from 1 to 3600000",
        )),
    }
}

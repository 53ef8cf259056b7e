//! Writes an `i64` as a string, because JavaScript rounds numbers above 2<sup>53</sup>. Reads a
//! string or an integer.
//!
//! ```
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Event {
//!     #[serde(with = "id_core::as_string")]
//!     id: i64,
//!     #[serde(default, with = "id_core::as_string::option")]
//!     parent: Option<i64>,
//!     #[serde(with = "id_core::as_string::vec")]
//!     tags: Vec<i64>,
//! }
//!
//! let event: Event = serde_json::from_str(r#"{"id": 9007199254740993, "tags": ["7", 8]}"#)?;
//! let written = r#"{"id":"9007199254740993","parent":null,"tags":["7","8"]}"#;
//! assert_eq!(serde_json::to_string(&event)?, written);
//! # serde_json::Result::Ok(())
//! ```

use std::fmt;

use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Writes the ID as a decimal string.
///
/// # Errors
/// The serializer's.
pub fn serialize<S: Serializer>(id: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

/// Reads a decimal string or an integer.
///
/// # Errors
/// For anything else. A floating-point number is refused, since it may have been rounded.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    // Binary formats often cannot say what comes next.
    if deserializer.is_human_readable() {
        deserializer.deserialize_any(IdVisitor)
    } else {
        deserializer.deserialize_str(IdVisitor)
    }
}

/// The same for an `Option<i64>`.
pub mod option {
    use crate::as_string::{Deserialize, Deserializer, Id, Serialize, Serializer};

    /// Writes the ID, if there is one, as a decimal string.
    ///
    /// # Errors
    /// The serializer's.
    pub fn serialize<S: Serializer>(id: &Option<i64>, serializer: S) -> Result<S::Ok, S::Error> {
        id.map(Id).serialize(serializer)
    }

    /// Reads a decimal string, an integer or null.
    ///
    /// # Errors
    /// For anything else.
    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<i64>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|Id(id)| id))
    }
}

/// The same for a `Vec<i64>`.
pub mod vec {
    use crate::as_string::{Deserialize, Deserializer, Id, Serializer};

    /// Writes the IDs as a list of decimal strings.
    ///
    /// # Errors
    /// The serializer's.
    pub fn serialize<S: Serializer>(ids: &[i64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(ids.iter().copied().map(Id))
    }

    /// Reads a list of decimal strings and integers.
    ///
    /// # Errors
    /// For anything else.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<i64>, D::Error> {
        let ids = Vec::deserialize(deserializer)?;
        Ok(ids.into_iter().map(|Id(id)| id).collect())
    }
}

struct Id(i64);

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize(deserializer).map(Self)
    }
}

struct IdVisitor;

impl Visitor<'_> for IdVisitor {
    type Value = i64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a 64-bit ID, as a decimal string or an integer")
    }

    fn visit_i64<E: Error>(self, id: i64) -> Result<i64, E> {
        Ok(id)
    }

    fn visit_u64<E: Error>(self, id: u64) -> Result<i64, E> {
        i64::try_from(id).map_err(|_| E::invalid_value(Unexpected::Unsigned(id), &self))
    }

    fn visit_str<E: Error>(self, id: &str) -> Result<i64, E> {
        id.trim()
            .parse()
            .map_err(|_| E::invalid_value(Unexpected::Str(id), &self))
    }
}

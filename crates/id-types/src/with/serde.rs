//! IDs as strings, because JavaScript rounds numbers above 2^53.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::hidden_id::writes_numbers;
use crate::secret::installed;
use crate::{HiddenId, Id, Numbers, Prefix, PublicId};

impl<T> Serialize for Id<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Reads a decimal string or an integer. A floating-point number may have been rounded, and is refused.
impl<'de, T> Deserialize<'de> for Id<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Binary formats often cannot say what comes next.
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(Expected::<Self>(PhantomData))
        } else {
            deserializer.deserialize_str(Expected::<Self>(PhantomData))
        }
    }
}

impl<T: Prefix> Serialize for PublicId<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, T: Prefix> Deserialize<'de> for PublicId<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Expected::<Self>(PhantomData))
    }
}

impl<T: Prefix> Serialize for HiddenId<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if writes_numbers() && serializer.is_human_readable() {
            return serializer.serialize_i64(self.number);
        }
        serializer.collect_str(&self.text().map_err(serde::ser::Error::custom)?)
    }
}

impl<'de, T: Prefix> Deserialize<'de> for HiddenId<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let numbers = installed().map_err(Error::custom)?.numbers();
        // Asking for a string works with more deserializers, such as those of URL paths.
        if numbers != Numbers::Refuse && deserializer.is_human_readable() {
            deserializer.deserialize_any(Expected::<Self>(PhantomData))
        } else {
            deserializer.deserialize_str(Expected::<Self>(PhantomData))
        }
    }
}

struct Expected<V>(PhantomData<V>);

impl<T> Visitor<'_> for Expected<Id<T>> {
    type Value = Id<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a 64-bit ID, as a decimal string or an integer")
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Id<T>, E> {
        Ok(Id::new(number))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Id<T>, E> {
        number.try_into().map(Id::new).map_err(not_an_id)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Id<T>, E> {
        text.parse().map_err(not_an_id)
    }
}

fn not_an_id<E: Error>(cause: impl fmt::Display) -> E {
    E::custom(format_args!("this is not a 64-bit ID: {cause}"))
}

impl<T: Prefix> Visitor<'_> for Expected<PublicId<T>> {
    type Value = PublicId<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a public ID that starts with {}_", T::PREFIX)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<PublicId<T>, E> {
        text.parse().map_err(E::custom)
    }
}

impl<T: Prefix> Visitor<'_> for Expected<HiddenId<T>> {
    type Value = HiddenId<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a public ID that starts with {}_", T::PREFIX)?;
        match installed().map(|secret| secret.numbers()) {
            Ok(Numbers::Write | Numbers::Read) => f.write_str(", or an integer"),
            _ => f.write_str(" (a plain number is not accepted)"),
        }
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<HiddenId<T>, E> {
        HiddenId::from_outside(number).map_err(E::custom)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<HiddenId<T>, E> {
        self.visit_i64(number.try_into().map_err(not_an_id)?)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<HiddenId<T>, E> {
        text.parse().map_err(E::custom)
    }
}

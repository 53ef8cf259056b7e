//! IDs as strings, because JavaScript rounds numbers above 2^53.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, IgnoredAny, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::hidden_id::writes_numbers;
use crate::secret::installed;
use crate::{HiddenId, Id, Numbers, Prefix, PublicId};

/// Whether the installed secret lets a `HiddenId` be read from a number.
pub(super) fn reads_numbers() -> bool {
    installed().is_ok_and(|secret| secret.numbers() != Numbers::Refuse)
}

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
        let visitor = ExpectedHidden {
            // SeaORM's `from_json` puts a 0 for each missing column into a JSON value, reads the
            // model from that, and unsets the column again.
            reads_zero: cfg!(feature = "sea-orm-2") && is_json_value::<D>(),
            entity: PhantomData,
        };
        // Asking for a string works with more deserializers, such as those of URL paths.
        if (numbers != Numbers::Refuse || visitor.reads_zero) && deserializer.is_human_readable() {
            deserializer.deserialize_any(visitor)
        } else {
            deserializer.deserialize_str(visitor)
        }
    }
}

/// It is known by its name, because serde tells nothing else about a deserializer.
fn is_json_value<D>() -> bool {
    type_name::<D>() == "serde_json::value::Value"
}

/// quick-xml gives an element as a map of its attributes, which start with `@`, and its `$text`.
fn visit_element<'de, V: Visitor<'de>, M: MapAccess<'de>>(
    visitor: V,
    mut element: M,
) -> Result<V::Value, M::Error> {
    let mut text: Option<String> = None;
    while let Some(key) = element.next_key::<String>()? {
        match key.as_str() {
            "$text" if text.is_none() => text = Some(element.next_value()?),
            _ if key.starts_with('@') => _ = element.next_value::<IgnoredAny>()?,
            _ => return Err(Error::invalid_type(Unexpected::Map, &visitor)),
        }
    }
    visitor.visit_str(&text.unwrap_or_default())
}

struct Expected<V>(PhantomData<V>);

struct ExpectedHidden<T> {
    reads_zero: bool,
    entity: PhantomData<T>,
}

impl<'de, T> Visitor<'de> for Expected<Id<T>> {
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

    fn visit_map<M: MapAccess<'de>>(self, element: M) -> Result<Id<T>, M::Error> {
        visit_element(self, element)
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

impl<'de, T: Prefix> Visitor<'de> for ExpectedHidden<T> {
    type Value = HiddenId<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a public ID that starts with {}_", T::PREFIX)?;
        f.write_str(match reads_numbers() {
            true => ", or an integer",
            false => " (a plain number is not accepted)",
        })
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<HiddenId<T>, E> {
        if number == 0 && self.reads_zero {
            return Ok(HiddenId::new(0));
        }
        HiddenId::from_outside(number).map_err(E::custom)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<HiddenId<T>, E> {
        self.visit_i64(number.try_into().map_err(not_an_id)?)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<HiddenId<T>, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<M: MapAccess<'de>>(self, element: M) -> Result<HiddenId<T>, M::Error> {
        visit_element(self, element)
    }
}

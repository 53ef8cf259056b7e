//! What serde writes for each type, for the libraries that describe JSON.

use super::serde::reads_numbers;
use crate::{HiddenId, Id, Prefix, PublicId};

/// A string that matches `pattern`, or also an integer.
pub(super) struct Shape {
    pub description: String,
    pub pattern: String,
    pub may_be_integer: bool,
}

pub(super) trait HasShape {
    /// Types of different shapes have different names, since a schema is registered under its name.
    fn shape_name() -> String;

    fn shape() -> Shape;
}

impl<T> HasShape for Id<T> {
    fn shape_name() -> String {
        "Id".into()
    }

    fn shape() -> Shape {
        Shape {
            description: "A 64-bit ID, as a decimal string.".into(),
            pattern: "^-?[0-9]{1,19}$".into(),
            may_be_integer: false,
        }
    }
}

impl<T: Prefix> HasShape for PublicId<T> {
    fn shape_name() -> String {
        format!("{}_public_id", T::PREFIX)
    }

    fn shape() -> Shape {
        Shape {
            description: format!("An ID that starts with {}_.", T::PREFIX),
            // The last digit holds only four bits, so it is even.
            pattern: format!("^{}_[0-9a-hjkmnp-tv-z]{{12}}[02468acegjmprtwy]$", T::PREFIX),
            may_be_integer: false,
        }
    }
}

impl<T: Prefix> HasShape for HiddenId<T> {
    fn shape_name() -> String {
        format!("{}_id", T::PREFIX)
    }

    /// While numbers are being phased out, a client may send either form, and may get either.
    fn shape() -> Shape {
        Shape {
            may_be_integer: reads_numbers(),
            ..PublicId::<T>::shape()
        }
    }
}

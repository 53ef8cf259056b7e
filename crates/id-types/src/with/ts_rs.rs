//! The TypeScript type of what serde writes, for ts-rs.

use ts_rs::{Config, TS};

use super::serde::reads_numbers;
use crate::{HiddenId, Id, PublicId};

macro_rules! typescript {
    ($id:ident, $name:expr) => {
        impl<T> TS for $id<T> {
            type WithoutGenerics = Self;
            type OptionInnerType = Self;

            fn name(_: &Config) -> String {
                $name.into()
            }

            fn inline(config: &Config) -> String {
                Self::name(config)
            }
        }
    };
}
typescript!(Id, "string");
typescript!(PublicId, "string");
typescript!(
    HiddenId,
    if reads_numbers() {
        "string | number"
    } else {
        "string"
    }
);

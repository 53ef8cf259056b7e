//! The SQL types that a sequence's values can be made to fit.

use std::str::FromStr;

use crate::setting::keyword;
use crate::{Error, Result};

/// The type that a sequence's values must fit. They are still returned as `i64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum IntegerType {
    /// SQL Server's `tinyint`.
    U8,
    /// `smallint`.
    I16,
    /// `integer`.
    I32,
    /// `bigint`.
    #[default]
    I64,
}

impl IntegerType {
    pub(crate) fn bounds(self) -> (i64, i64) {
        match self {
            Self::U8 => (u8::MIN.into(), u8::MAX.into()),
            Self::I16 => (i16::MIN.into(), i16::MAX.into()),
            Self::I32 => (i32::MIN.into(), i32::MAX.into()),
            Self::I64 => (i64::MIN, i64::MAX),
        }
    }

    /// Whichever of the two holds every value of the other.
    pub(crate) fn or_wider(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |integer_type| integer_type.bounds().1)
    }

    pub(crate) fn check(self, setting: &str, value: i64) -> Result<()> {
        let (lowest, highest) = self.bounds();
        if !(lowest..=highest).contains(&value) {
            return Err(Error::invalid(format!(
                "{setting} {value} does not fit {self}"
            )));
        }
        Ok(())
    }
}

impl FromStr for IntegerType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        keyword("the integer type", text)
    }
}

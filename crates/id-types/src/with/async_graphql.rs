//! An ID as GraphQL's `ID`, which is written as a string and read from a string or an integer.

use async_graphql::{ID, InputValueError, InputValueResult, Scalar, ScalarType, Value};

use crate::{HiddenId, Id, Prefix, PublicId};

macro_rules! scalar {
    ($id:ident $(: $bound:ident)?) => {
        #[Scalar(name = "ID")]
        impl<T $(: $bound)?> ScalarType for $id<T> {
            fn parse(value: Value) -> InputValueResult<Self> {
                let text = ID::parse(value).map_err(InputValueError::propagate)?;
                Ok(text.parse()?)
            }

            fn to_value(&self) -> Value {
                Value::String(self.to_string())
            }
        }
    };
}
scalar!(Id);
scalar!(HiddenId: Prefix);
scalar!(PublicId: Prefix);

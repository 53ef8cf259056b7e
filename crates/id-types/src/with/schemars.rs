//! JSON schemas, for schemars.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::schema::{HasShape, Shape};
use crate::{HiddenId, Id, Prefix, PublicId};

fn schema_of(shape: Shape) -> Schema {
    let mut schema = json_schema!({
        "description": shape.description,
        "type": "string",
        "pattern": shape.pattern,
    });
    if shape.may_be_integer {
        schema.insert("type".into(), ["string", "integer"].as_slice().into());
    }
    schema
}

macro_rules! schema {
    ($id:ident $(: $bound:ident)?) => {
        impl<T $(: $bound)?> JsonSchema for $id<T> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                Self::shape_name().into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                schema_of(Self::shape())
            }
        }
    };
}
schema!(Id);
schema!(HiddenId: Prefix);
schema!(PublicId: Prefix);

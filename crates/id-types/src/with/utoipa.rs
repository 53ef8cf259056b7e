//! OpenAPI schemas, for both versions of utoipa.

use std::borrow::Cow;

use super::schema::{HasShape, Shape};
use crate::{HiddenId, Id, Prefix, PublicId};

macro_rules! schemas {
    ($utoipa:ident) => {
        use $utoipa::openapi::{ObjectBuilder, OneOfBuilder, RefOr, Schema, Type};
        use $utoipa::openapi::{KnownFormat, SchemaFormat};

        use super::*;

        fn schema_of(shape: Shape) -> RefOr<Schema> {
            let text = ObjectBuilder::new()
                .schema_type(Type::String)
                .pattern(Some(shape.pattern))
                .description(Some(shape.description));
            if !shape.may_be_integer {
                return text.into();
            }
            let integer = ObjectBuilder::new()
                .schema_type(Type::Integer)
                .format(Some(SchemaFormat::KnownFormat(KnownFormat::Int64)));
            OneOfBuilder::new().item(text).item(integer).into()
        }

        schemas!($utoipa, Id);
        schemas!($utoipa, HiddenId: Prefix);
        schemas!($utoipa, PublicId: Prefix);
    };
    ($utoipa:ident, $id:ident $(: $bound:ident)?) => {
        // utoipa's derive calls this for any field of a generic type. It gives `PartialSchema` too.
        impl<T $(: $bound)?> $utoipa::__dev::ComposeSchema for $id<T> {
            fn compose(_: Vec<RefOr<Schema>>) -> RefOr<Schema> {
                schema_of(Self::shape())
            }
        }

        impl<T $(: $bound)?> $utoipa::ToSchema for $id<T> {
            fn name() -> Cow<'static, str> {
                Self::shape_name().into()
            }
        }
    };
}

/// utoipa's derive registers a schema for the `T` of a `HiddenId<T>`, though no value of it is ever
/// written. It is named after the prefix, so that it cannot replace the user's own `Order`.
#[doc(hidden)]
#[macro_export]
macro_rules! __entity_schema {
    ($utoipa:ident, $name:ident, $prefix:literal) => {
        const _: () = {
            use $crate::__private::$utoipa as __utoipa;

            impl __utoipa::PartialSchema for $name {
                fn schema() -> __utoipa::openapi::RefOr<__utoipa::openapi::Schema> {
                    __utoipa::openapi::ObjectBuilder::new().into()
                }
            }

            impl __utoipa::ToSchema for $name {
                fn name() -> ::std::borrow::Cow<'static, str> {
                    $prefix.into()
                }
            }
        };
    };
}

#[cfg(feature = "utoipa-5")]
mod v5 {
    schemas!(utoipa_5);

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __with_utoipa_5 {
        ($name:ident, $prefix:literal) => {
            $crate::__entity_schema!(utoipa_5, $name, $prefix);
        };
    }
}

#[cfg(feature = "utoipa-6")]
mod v6 {
    schemas!(utoipa_6);

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __with_utoipa_6 {
        ($name:ident, $prefix:literal) => {
            $crate::__entity_schema!(utoipa_6, $name, $prefix);
        };
    }
}

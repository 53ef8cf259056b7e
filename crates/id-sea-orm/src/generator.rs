//! The generators that a batch takes, and their IDs as an entity's keys. Pure.

use std::ops::Deref;

use id_core::{IdGenerator, Typed};
use id_types::{HiddenId, Id};
use sea_orm::sea_query::{IntoValueTuple, ValueTuple};
use sea_orm::{TryFromU64, Value};

/// A generator for keys of the type `Key`: any [`IdGenerator`], typed or not, or a reference, `Box`
/// or `Arc` of one. The compiler infers `Form`, which tells those apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a generator for keys of the type `{Key}`",
    note = "a typed generator must be typed for this entity"
)]
pub trait Generator<Key, Form>: Send + Sync {
    /// The generator underneath.
    fn untyped(&self) -> &dyn IdGenerator;
}

impl<Key, G: IdGenerator> Generator<Key, ()> for G {
    fn untyped(&self) -> &dyn IdGenerator {
        self
    }
}

impl<Key> Generator<Key, ()> for dyn IdGenerator {
    fn untyped(&self) -> &dyn IdGenerator {
        self
    }
}

impl<Key, Form, P> Generator<Key, [Form; 1]> for P
where
    P: Deref<Target: Generator<Key, Form> + 'static> + Send + Sync,
{
    fn untyped(&self) -> &dyn IdGenerator {
        self.deref().untyped()
    }
}

macro_rules! typed_for {
    ($($key:ty),*) => {$(
        impl<T, Form, G: Generator<$key, Form>> Generator<$key, (Form,)> for Typed<T, G> {
            fn untyped(&self) -> &dyn IdGenerator {
                Typed::untyped(self).untyped()
            }
        }
    )*};
}
typed_for!(Id<T>, HiddenId<T>, i8, i16, i32, i64, u8, u16, u32, u64);

/// A generator in any form, with its [`Generator::untyped`].
pub(crate) struct Held<G>(pub G, pub fn(&G) -> &dyn IdGenerator);

pub(crate) trait AnyGenerator: Send + Sync {
    fn get(&self) -> &dyn IdGenerator;
}

impl<G: Send + Sync> AnyGenerator for Held<G> {
    fn get(&self) -> &dyn IdGenerator {
        self.1(&self.0)
    }
}

/// `id` as the value of a key of the type `Key`, if it fits.
pub(crate) fn key_value<Key: TryFromU64 + IntoValueTuple>(id: i64) -> Option<Value> {
    // SeaORM converts only from `u64`, so a negative ID takes just its type from there.
    let key = Key::try_from_u64(id.try_into().unwrap_or(1)).ok()?;
    let ValueTuple::One(value) = key.into_value_tuple() else {
        return None;
    };
    match value {
        _ if id >= 0 => Some(value),
        Value::TinyInt(_) => i8::try_from(id).ok().map(Value::from),
        Value::SmallInt(_) => i16::try_from(id).ok().map(Value::from),
        Value::Int(_) => i32::try_from(id).ok().map(Value::from),
        Value::BigInt(_) => Some(id.into()),
        _ => None,
    }
}

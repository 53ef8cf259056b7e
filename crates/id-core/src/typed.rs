//! Generators that give an `Id<T>` in place of an `i64`.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use id_types::Id;

use crate::draw::Converted;
use crate::{
    Error, ErrorKind, ExternalIds, HiLo, IdGenerator, IdRange, LocalHiLo, Result, Sequence,
    Snowflake, UncheckedSnowflake,
};

/// A generator `G` whose IDs are [`Id<T>`], from its `typed` method. A draw costs the same.
///
/// ```
/// use id_core::{HiLo, MemoryStore, Typed};
/// use id_types::Id;
///
/// struct Order;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let orders: Typed<Order> = HiLo::create(MemoryStore::new(), "orders").await?.typed();
/// let id: Id<Order> = orders.next_id().await?;
/// assert_eq!(id.get(), 1);
/// assert_eq!(orders.next_range(10).await?.last(), Some(Id::new(11)));
/// # Ok(())
/// # }
/// ```
pub struct Typed<T, G = HiLo> {
    generator: G,
    entity: PhantomData<fn() -> T>,
}

impl<T, G> Typed<T, G> {
    fn new(generator: G) -> Self {
        let entity = PhantomData;
        Self { generator, entity }
    }

    /// The generator underneath, for everything but drawing: `close`, `advance_past` and so on.
    pub fn untyped(&self) -> &G {
        &self.generator
    }
}

impl<T, G: IdGenerator> Typed<T, G> {
    crate::operations!(async, Id<T>, next_id_unboxed, self.generator);
}

// It does not implement `IdGenerator` itself.
impl<T> Typed<T, Arc<dyn IdGenerator>> {
    crate::operations!(async, Id<T>, next_id, self.generator);
}

impl dyn IdGenerator {
    /// The same generator, with IDs of the type [`Id<T>`].
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use id_core::{HiLo, IdGenerator, MemoryStore, Typed};
    /// # struct Order;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// let any: Arc<dyn IdGenerator> = Arc::new(HiLo::create(MemoryStore::new(), "orders").await?);
    /// let orders: Typed<Order, Arc<dyn IdGenerator>> = any.typed();
    /// assert_eq!(orders.next_id().await?.get(), 1);
    /// assert_eq!(orders.clone().next_ids(2).await?, [2.into(), 3.into()]);
    /// # Ok(())
    /// # }
    /// ```
    pub fn typed<T>(self: Arc<Self>) -> Typed<T, Arc<Self>> {
        Typed::new(self)
    }
}

macro_rules! can_be_typed {
    ($($generator:ident),*) => {$(
        impl $generator {
            /// The same generator, with IDs of the type [`Id<T>`].
            pub fn typed<T>(self) -> Typed<T, Self> {
                Typed::new(self)
            }
        }
    )*};
}
can_be_typed!(HiLo, Sequence, Snowflake, UncheckedSnowflake, ExternalIds);

impl<T> Typed<T, Sequence> {
    /// Draws `count` successive IDs, all or nothing.
    ///
    /// # Errors
    /// As for [`Sequence::next_range`].
    pub async fn next_range(&self, count: usize) -> Result<IdRange<Id<T>>> {
        Ok(self.generator.next_range(count).await?.typed())
    }
}

impl<T> Typed<T, HiLo> {
    /// Draws `count` consecutive IDs, all or nothing.
    ///
    /// # Errors
    /// As for [`HiLo::next_range`].
    pub async fn next_range(&self, count: usize) -> Result<IdRange<Id<T>>> {
        Ok(self.generator.next_range(count).await?.typed())
    }

    /// A view for one thread or task that draws without an atomic.
    pub fn local(&self) -> Typed<T, LocalHiLo> {
        Typed::new(self.generator.local())
    }
}

impl<T> Typed<T, LocalHiLo> {
    /// Draws one ID.
    ///
    /// # Errors
    /// As for [`LocalHiLo::next_id`].
    #[inline]
    pub fn next_id(&mut self) -> impl Future<Output = Result<Id<T>>> + Send {
        Converted::new(self.generator.next_id())
    }
}

// By hand, because derived impls would ask the same of `T`.
impl<T, G: Clone> Clone for Typed<T, G> {
    fn clone(&self) -> Self {
        Self::new(self.generator.clone())
    }
}

impl<T, G: fmt::Debug> fmt::Debug for Typed<T, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.generator.fmt(f)
    }
}

/// A bad secret, prefix or public ID is `InvalidInput`.
impl From<id_types::Error> for Error {
    fn from(error: id_types::Error) -> Self {
        Self::with_source(ErrorKind::InvalidInput, error.to_string(), error)
    }
}

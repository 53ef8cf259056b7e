//! Generators and ranges that give an `Id<T>` in place of an `i64`.

use std::fmt;
use std::iter::Map;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use id_types::Id;

use crate::generator::IdGenerator;
use crate::{
    Error, ErrorKind, ExternalIds, HiLo, IdRange, LocalHiLo, Result, Sequence, SequenceRange,
    Snowflake, Stats, UncheckedSnowflake,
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
    /// The generator underneath, for everything but drawing: `close`, `advance_past` and so on.
    pub fn untyped(&self) -> &G {
        &self.generator
    }
}

/// The methods of `IdGenerator`, which an `Arc<dyn IdGenerator>` has without implementing it.
macro_rules! generator_methods {
    () => {
        /// Draws `count` IDs, all or nothing.
        ///
        /// # Errors
        /// As for [`IdGenerator::next_ids`].
        pub async fn next_ids(&self, count: usize) -> Result<Vec<Id<T>>> {
            let ids = self.generator.next_ids(count).await?;
            Ok(ids.into_iter().map(Id::new).collect())
        }

        /// Draws one ID if that needs no waiting.
        #[inline]
        pub fn try_next_id(&self) -> Option<Id<T>> {
            self.generator.try_next_id().map(Id::new)
        }

        /// Resolves once a draw can be served, without using up an ID.
        ///
        /// # Errors
        /// The error that a draw would get.
        pub async fn ready(&self) -> Result<()> {
            self.generator.ready().await
        }

        /// The counter's name.
        pub fn name(&self) -> &str {
            self.generator.name()
        }

        /// What this handle and its clones have done so far.
        pub fn stats(&self) -> Stats {
            self.generator.stats()
        }
    };
}

impl<T, G: IdGenerator> Typed<T, G> {
    generator_methods!();
}

impl<T> Typed<T, Arc<dyn IdGenerator>> {
    /// Draws one ID.
    ///
    /// # Errors
    /// The generator's own.
    pub async fn next_id(&self) -> Result<Id<T>> {
        self.generator.next_id().await.map(Id::new)
    }

    generator_methods!();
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
        Typed {
            generator: self,
            entity: PhantomData,
        }
    }
}

macro_rules! typed_generator {
    ($generator:ident :: $next:ident $(, $range:ident)?) => {
        impl $generator {
            /// The same generator, with IDs of the type [`Id<T>`].
            pub fn typed<T>(self) -> Typed<T, Self> {
                Typed {
                    generator: self,
                    entity: PhantomData,
                }
            }
        }

        impl<T> Typed<T, $generator> {
            /// Draws one ID.
            ///
            /// # Errors
            #[doc = concat!("As for [`", stringify!($generator), "::", stringify!($next), "`].")]
            #[inline]
            pub fn next_id(&self) -> impl Future<Output = Result<Id<T>>> + Send {
                TypedDraw::new(self.generator.$next())
            }

            $(
                /// Draws `count` successive IDs, all or nothing.
                ///
                /// # Errors
                #[doc = concat!("As for [`", stringify!($generator), "::next_range`].")]
                pub async fn next_range(&self, count: usize) -> Result<TypedRange<T, $range>> {
                    Ok(self.generator.next_range(count).await?.typed())
                }
            )?
        }

        $(typed_range!($range);)?
    };
}

macro_rules! typed_range {
    ($range:ident) => {
        impl $range {
            /// The same range, with IDs of the type [`Id<T>`].
            pub fn typed<T>(self) -> TypedRange<T, Self> {
                TypedRange {
                    range: self,
                    entity: PhantomData,
                }
            }
        }

        impl<T> TypedRange<T, $range> {
            /// How many IDs there are.
            pub fn len(&self) -> usize {
                self.range.len()
            }

            /// Whether there are none.
            pub fn is_empty(&self) -> bool {
                self.range.is_empty()
            }

            /// The ID at `index`, counting from 0.
            pub fn get(&self, index: usize) -> Option<Id<T>> {
                self.range.get(index).map(Id::new)
            }

            /// The first ID, unless the range is empty.
            pub fn first(&self) -> Option<Id<T>> {
                self.range.first().map(Id::new)
            }

            /// The last ID, unless the range is empty.
            pub fn last(&self) -> Option<Id<T>> {
                self.range.last().map(Id::new)
            }

            /// Iterates over it, from the first ID to the last.
            pub fn iter(&self) -> <Self as IntoIterator>::IntoIter {
                (*self).into_iter()
            }
        }
    };
}

typed_generator!(HiLo::next_id, IdRange);
typed_generator!(Sequence::next_value, SequenceRange);
typed_generator!(Snowflake::next_id);
typed_generator!(UncheckedSnowflake::next_id);
typed_generator!(ExternalIds::next_id);

impl<T> Typed<T, HiLo> {
    /// A view for one thread or task that draws without an atomic.
    pub fn local(&self) -> Typed<T, LocalHiLo> {
        Typed {
            generator: self.generator.local(),
            entity: PhantomData,
        }
    }
}

impl<T> Typed<T, LocalHiLo> {
    /// Draws one ID.
    ///
    /// # Errors
    /// As for [`LocalHiLo::next_id`].
    #[inline]
    pub fn next_id(&mut self) -> impl Future<Output = Result<Id<T>>> + Send {
        TypedDraw::new(self.generator.next_id())
    }
}

/// Written by hand, because a combinator's `poll` is not inlined, which doubles a draw's cost.
struct TypedDraw<F, T> {
    draw: F,
    entity: PhantomData<fn() -> T>,
}

impl<F, T> TypedDraw<F, T> {
    #[inline(always)]
    fn new(draw: F) -> Self {
        let entity = PhantomData;
        Self { draw, entity }
    }
}

impl<F: Future<Output = Result<i64>> + Unpin, T> Future for TypedDraw<F, T> {
    type Output = Result<Id<T>>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.draw).poll(context).map_ok(Id::new)
    }
}

/// A range `R` whose IDs are [`Id<T>`].
pub struct TypedRange<T, R = IdRange> {
    range: R,
    entity: PhantomData<fn() -> T>,
}

impl<T> TypedRange<T, IdRange> {
    /// Whether `id` is one of them.
    pub fn contains(&self, id: Id<T>) -> bool {
        self.range.contains(id.get())
    }
}

impl<T, R: IntoIterator<Item = i64>> IntoIterator for TypedRange<T, R> {
    type Item = Id<T>;
    type IntoIter = Map<R::IntoIter, fn(i64) -> Id<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.range.into_iter().map(Id::new)
    }
}

// By hand, because derived impls would ask the same of `T`.
impl<T, G: Clone> Clone for Typed<T, G> {
    fn clone(&self) -> Self {
        Self {
            generator: self.generator.clone(),
            entity: PhantomData,
        }
    }
}

impl<T, G: fmt::Debug> fmt::Debug for Typed<T, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.generator.fmt(f)
    }
}

impl<T, R: Copy> Clone for TypedRange<T, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, R: Copy> Copy for TypedRange<T, R> {}

impl<T, R: fmt::Debug> fmt::Debug for TypedRange<T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.range.fmt(f)
    }
}

/// A bad secret, prefix or public ID is `InvalidInput`.
impl From<id_types::Error> for Error {
    fn from(error: id_types::Error) -> Self {
        Self::with_source(ErrorKind::InvalidInput, error.to_string(), error)
    }
}

//! One trait over all the blocking generators, and the methods that they share.

use std::fmt;

use id_core::{Result, Stats};

/// A blocking [`id_core::IdGenerator`]: what every generator can do.
///
/// ```
/// use id_sync::{HiLo, IdGenerator, MemoryStore, Sequence, Store};
///
/// let store = Store::new(MemoryStore::new())?;
/// let generators: [Box<dyn IdGenerator>; 2] = [
///     Box::new(HiLo::create(store.clone(), "orders")?),
///     Box::new(Sequence::create(store, "tickets")?),
/// ];
/// for generator in &generators {
///     generator.ready()?;
///     assert_eq!(generator.next_ids(2)?, [1, 2]);
/// }
/// # Ok::<_, id_sync::Error>(())
/// ```
pub trait IdGenerator: Send + Sync {
    /// Draws one ID.
    ///
    /// # Errors
    /// The generator's own.
    fn next_id(&self) -> Result<i64>;

    /// Draws `count` IDs, all or nothing.
    ///
    /// # Errors
    /// `InvalidInput` above 2<sup>24</sup>, or the generator's own.
    fn next_ids(&self, count: usize) -> Result<Vec<i64>>;

    /// Draws one ID if that needs no waiting. The default never does.
    fn try_next_id(&self) -> Option<i64> {
        None
    }

    /// Returns once a draw can be served, without using up an ID.
    ///
    /// # Errors
    /// The error that a draw would get.
    fn ready(&self) -> Result<()>;

    /// The counter's name.
    fn name(&self) -> &str;

    /// What this handle and its clones have done so far.
    fn stats(&self) -> Stats;
}

impl fmt::Debug for dyn IdGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IdGenerator").field(&self.name()).finish()
    }
}

/// Gives a struct with the fields `inner` and `runtime` the methods that every generator has, and
/// [`IdGenerator`]. `$next` is its own name for drawing one ID.
macro_rules! generator {
    ($generator:ident :: $next:ident) => {
        impl $generator {
            /// Draws one. From memory, that never leaves this thread.
            ///
            /// # Errors
            #[doc = concat!("As for [`id_core::", stringify!($generator), "::", stringify!($next), "`].")]
            #[inline]
            pub fn $next(&self) -> id_core::Result<i64> {
                match self.inner.try_next_id() {
                    Some(drawn) => Ok(drawn),
                    None => self.runtime.wait(self.inner.$next()),
                }
            }

            #[doc = concat!("Draws one without waiting, as [`id_core::", stringify!($generator), "::try_next_id`] does.")]
            #[inline]
            pub fn try_next_id(&self) -> Option<i64> {
                self.inner.try_next_id()
            }

            /// Draws `count`, all or nothing.
            ///
            /// # Errors
            #[doc = concat!("As for [`id_core::", stringify!($generator), "::next_ids`].")]
            pub fn next_ids(&self, count: usize) -> id_core::Result<Vec<i64>> {
                self.runtime.wait(self.inner.next_ids(count))
            }

            /// Returns once a draw can be served, without using up an ID.
            ///
            /// # Errors
            /// The error that a draw would get.
            pub fn ready(&self) -> id_core::Result<()> {
                let inner = self.inner.clone();
                self.runtime.run(async move { inner.ready().await })
            }

            /// The counter's name.
            pub fn name(&self) -> &str {
                self.inner.name()
            }

            /// What this handle and its clones have done so far.
            pub fn stats(&self) -> id_core::Stats {
                self.inner.stats()
            }
        }

        impl $crate::IdGenerator for $generator {
            #[inline]
            fn next_id(&self) -> id_core::Result<i64> {
                $generator::$next(self)
            }
            fn next_ids(&self, count: usize) -> id_core::Result<Vec<i64>> {
                $generator::next_ids(self, count)
            }
            #[inline]
            fn try_next_id(&self) -> Option<i64> {
                $generator::try_next_id(self)
            }
            fn ready(&self) -> id_core::Result<()> {
                $generator::ready(self)
            }
            fn name(&self) -> &str {
                $generator::name(self)
            }
            fn stats(&self) -> id_core::Stats {
                $generator::stats(self)
            }
        }

        #[cfg(feature = "typed")]
        impl $generator {
            /// The same generator, with IDs of the type [`Id<T>`](id_types::Id).
            pub fn typed<T>(self) -> $crate::Typed<T, Self> {
                $crate::Typed::new(self)
            }
        }
    };
}
pub(crate) use generator;

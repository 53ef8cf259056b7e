//! One trait over all the generators.

use std::fmt;

use async_trait::async_trait;

use crate::{Result, Stats};

/// What every generator can do. Use it to choose one at run time, or to check and measure them all
/// in one loop.
///
/// A call through this trait allocates its future. In a hot loop, try
/// [`try_next_id`](Self::try_next_id) first.
///
/// ```
/// use id_core::{HiLo, IdGenerator, MemoryStore, Sequence};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let store = MemoryStore::new();
/// let generators: [Box<dyn IdGenerator>; 2] = [
///     Box::new(HiLo::create(store.clone(), "orders").await?),
///     Box::new(Sequence::create(store, "tickets").await?),
/// ];
/// for generator in &generators {
///     generator.ready().await?;
///     assert_eq!(generator.next_ids(2).await?, [1, 2]);
///     assert_eq!(generator.stats().issued, 2);
/// }
/// # Ok(())
/// # }
/// ```
#[async_trait]
pub trait IdGenerator: Send + Sync {
    /// Draws one ID.
    ///
    /// # Errors
    /// The generator's own.
    async fn next_id(&self) -> Result<i64>;

    /// Draws `count` IDs, all or nothing.
    ///
    /// # Errors
    /// `InvalidInput` above 2<sup>24</sup>, or the generator's own.
    async fn next_ids(&self, count: usize) -> Result<Vec<i64>>;

    /// Draws one ID if that needs no waiting. The default never does.
    fn try_next_id(&self) -> Option<i64> {
        None
    }

    /// Resolves once a draw can be served, without using up an ID.
    ///
    /// # Errors
    /// The error that a draw would get.
    async fn ready(&self) -> Result<()>;

    /// The counter's name.
    fn name(&self) -> &str;

    /// What this handle and its clones have done so far.
    fn stats(&self) -> Stats;

    /// Lets a typed handle draw at the generator's own speed.
    #[doc(hidden)]
    fn next_id_unboxed(&self) -> impl Future<Output = Result<i64>> + Send + Unpin
    where
        Self: Sized,
    {
        self.next_id()
    }
}

impl fmt::Debug for dyn IdGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IdGenerator").field(&self.name()).finish()
    }
}

/// Gives a generator the operations and [`IdGenerator`], from the field that supplies its IDs.
macro_rules! generator {
    ($generator:ident . $supply:ident) => {
        impl $generator {
            $crate::operations!(async, i64, next_id, self.$supply);
        }

        #[async_trait::async_trait]
        impl $crate::IdGenerator for $generator {
            async fn next_id(&self) -> Result<i64> {
                self.$supply.next_id().await
            }
            async fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
                self.$supply.next_ids(count).await
            }
            #[inline]
            fn try_next_id(&self) -> Option<i64> {
                self.$supply.try_next_id()
            }
            async fn ready(&self) -> Result<()> {
                self.$supply.ready().await
            }
            fn name(&self) -> &str {
                self.$supply.name()
            }
            fn stats(&self) -> $crate::Stats {
                self.$supply.stats()
            }
            #[inline]
            fn next_id_unboxed(&self) -> impl Future<Output = Result<i64>> + Send + Unpin {
                self.$supply.next_id()
            }
        }

        impl std::fmt::Debug for $generator {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let kind = stringify!($generator);
                f.debug_tuple(kind).field(&self.name()).finish()
            }
        }
    };
}
pub(crate) use generator;

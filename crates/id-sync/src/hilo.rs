//! Blocking hi/lo.

use id_core::{HiLoConfig, IdRange, Result};

use crate::blocking::{Blocking, open_and_create};

/// A blocking [`id_core::HiLo`]: positive IDs from reserved blocks.
///
/// ```
/// use id_sync::{HiLo, MemoryStore, Store};
///
/// let orders = HiLo::create(Store::new(MemoryStore::new())?, "orders")?;
/// assert_eq!(orders.next_id()?, 1);
/// assert_eq!(orders.next_range(1000)?.last(), Some(1001));
/// orders.advance_past(5000)?;
/// assert_eq!(orders.local().next_id()?, 5001);
/// # Ok::<_, id_sync::Error>(())
/// ```
pub type HiLo = Blocking<id_core::HiLo>;

open_and_create!(HiLo, HiLoConfig);

impl HiLo {
    /// Draws `count` consecutive IDs, all or nothing.
    ///
    /// # Errors
    /// As for [`id_core::HiLo::next_range`].
    pub fn next_range(&self, count: usize) -> Result<IdRange> {
        self.runtime.wait(self.inner.next_range(count))
    }

    /// A view for one thread that draws without an atomic.
    pub fn local(&self) -> LocalHiLo {
        LocalHiLo(self.beside(self.inner.local()))
    }

    /// Makes every later ID of this handle, and every later block of any, higher than `id`.
    ///
    /// # Errors
    /// As for [`id_core::HiLo::advance_past`].
    pub fn advance_past(&self, id: i64) -> Result<()> {
        self.run(|it| async move { it.advance_past(id).await })
    }
}

/// A blocking [`id_core::LocalHiLo`]: one owner's view of a [`HiLo`].
#[derive(Debug)]
pub struct LocalHiLo(Blocking<id_core::LocalHiLo>);

impl LocalHiLo {
    /// Draws one ID without waiting, as [`id_core::LocalHiLo::try_next_id`] does.
    #[inline]
    pub fn try_next_id(&mut self) -> Option<i64> {
        self.0.inner.try_next_id()
    }

    /// Draws one ID.
    ///
    /// # Errors
    /// As for [`id_core::LocalHiLo::next_id`].
    #[inline]
    pub fn next_id(&mut self) -> Result<i64> {
        match self.0.inner.try_next_id() {
            Some(drawn) => Ok(drawn),
            // With this `?`, the compiler checks for an error only after a wait.
            None => Ok(self.0.runtime.wait(self.0.inner.next_id())?),
        }
    }
}

//! The operations that every generator has. This one list gives them to the five generators, to
//! `Typed`, and to the blocking handles of `id-sync`.

/// Writes the operations into an `impl` block, as `async` or as `blocking` calls that give `$id`.
///
/// `self $($supply)+` has the methods of `IdGenerator`, in that same style, and its method `$draw`
/// gives one ID. A new operation that is built from those needs no other edit.
#[doc(hidden)]
#[macro_export]
macro_rules! operations {
    (async, $id:ty, $draw:ident, self $($supply:tt)+) => {
        $crate::operations! {
            @ $id, $draw, [$($supply)+], impl Future<Output = Result<$id>> + Send,
            $crate::draw::Converted::new, async await
        }
    };
    (blocking, $id:ty, $draw:ident, self $($supply:tt)+) => {
        $crate::operations! {
            @ $id, $draw, [$($supply)+], Result<$id>, |drawn: Result<i64>| drawn.map(Into::into)
        }
    };
    (
        @ $id:ty, $draw:ident, [$($supply:tt)+], $drawn:ty,
        $convert:expr $(, $async:tt $await:tt)?
    ) => {
        /// Draws one ID. While IDs are held, this is about one atomic add.
        ///
        /// # Errors
        /// When nothing is held, or a colocated store cannot confirm it: the store's error, after the
        /// timeout if it is `Unavailable`, or one that the generator's own page lists.
        ///
        /// A call that is given up costs at most a gap, and holds up no other caller.
        #[inline]
        pub fn next_id(&self) -> $drawn {
            $convert(self $($supply)+.$draw())
        }

        /// Draws `count` IDs, all or nothing.
        ///
        /// # Errors
        /// `InvalidInput` above 2<sup>24</sup>, and otherwise as for [`next_id`](Self::next_id).
        /// `Exhausted` and `RateLimited` leave what there is for smaller draws. A call that is given up
        /// costs at most a gap.
        pub $($async)? fn next_ids(&self, count: usize) -> Result<Vec<$id>> {
            let ids = self $($supply)+.next_ids(count) $(.$await)? ?;
            Ok(ids.into_iter().map(Into::into).collect())
        }

        /// Draws one ID if that takes no waiting. It needs no runtime.
        ///
        /// It starts a refill in the background when one is due, so a later call can succeed. A handle
        /// that reserves one ID at a time always gives `None`, since an ID that waited would be out of
        /// order. A [colocated](crate::Durability::Colocated) handle that has been idle gives `None`
        /// until the store has answered.
        #[inline]
        pub fn try_next_id(&self) -> Option<$id> {
            self $($supply)+.try_next_id().map(Into::into)
        }

        /// Waits until a draw can be served, and uses up no ID. It is for a readiness check.
        ///
        /// A generator of blocks reserves one if it holds none. With a fixed refill, or at cache 1, it
        /// only asks the store whether it could. The call is safe to give up and to repeat.
        ///
        /// # Errors
        /// The error that a draw would get.
        pub $($async)? fn ready(&self) -> Result<()> {
            self $($supply)+.ready() $(.$await)?
        }

        /// The counter's name.
        pub fn name(&self) -> &str {
            self $($supply)+.name()
        }

        /// What this handle and its clones have done so far.
        pub fn stats(&self) -> $crate::Stats {
            self $($supply)+.stats()
        }
    };
}

//! An async handle, together with the thread that does its waiting.

use id_core::Result;

use crate::Store;
use crate::runtime::Runtime;
use crate::source::Source;

/// The blocking form of a handle of `id-core`. Its aliases, such as [`HiLo`](crate::HiLo), name
/// each one. A draw from memory never leaves the caller's thread.
#[derive(Clone, Debug)]
pub struct Blocking<H> {
    pub(crate) inner: H,
    pub(crate) runtime: Runtime,
}

impl<H> Blocking<H> {
    /// Runs the call that opens the handle, on the store's thread.
    pub(crate) fn opened<F>(store: Store, open: impl FnOnce(Source) -> F) -> Result<Self>
    where
        F: Future<Output = Result<H>> + Send + 'static,
        H: Send + 'static,
    {
        let inner = store.run(open)?;
        let runtime = store.runtime;
        Ok(Self { inner, runtime })
    }

    /// Another handle that shares this one's thread.
    pub(crate) fn beside<Other>(&self, inner: Other) -> Blocking<Other> {
        let runtime = self.runtime.clone();
        Blocking { inner, runtime }
    }

    /// Runs a call that uses the store, on the store's thread.
    pub(crate) fn run<T: Send + 'static, F>(&self, call: impl FnOnce(H) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
        H: Clone,
    {
        self.runtime.run(call(self.inner.clone()))
    }
}

/// Gives the alias of a generator that lives in a record its two ways to get one.
macro_rules! open_and_create {
    ($generator:ident, $config:ident) => {
        impl $generator {
            /// Opens a counter.
            ///
            /// # Errors
            #[doc = concat!("As for [`id_core::", stringify!($generator), "::open`].")]
            pub fn open(store: $crate::Store, config: impl Into<$config>) -> Result<Self> {
                Self::opened(store, |it| id_core::$generator::open(it, config.into()))
            }

            /// Creates a counter and opens it.
            ///
            /// # Errors
            #[doc = concat!("As for [`id_core::", stringify!($generator), "::create`].")]
            pub fn create(store: $crate::Store, config: impl Into<$config>) -> Result<Self> {
                Self::opened(store, |it| id_core::$generator::create(it, config.into()))
            }
        }
    };
}
pub(crate) use open_and_create;

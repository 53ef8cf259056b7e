//! A password that is fetched anew for each connection.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::{Error, ErrorKind, Result};

type Cause = Box<dyn StdError + Send + Sync>;

/// Gives a store its password each time it connects. It is for passwords that expire, such as the
/// tokens of IAM and Entra, or that are rotated, as Vault's are.
///
/// The store waits for it within its own timeout, and may ask a few times a second while a server
/// is down. Cache the password in your function if it is slow or costly to get.
///
/// ```
/// use id_core::store::kit::PasswordSource;
///
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// async fn new_token() -> std::io::Result<String> {
///     Ok("a token".into())
/// }
///
/// let password = PasswordSource::new(new_token);
/// assert_eq!(password.fetch().await?, "a token");
/// # Ok::<(), id_core::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct PasswordSource(Arc<dyn Fn() -> BoxFuture<'static, Result<String, Cause>> + Send + Sync>);

impl PasswordSource {
    /// A source that calls `fetch`. The text of its error is shown, so keep secrets out of that.
    pub fn new<F, E>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: Into<Box<dyn StdError + Send + Sync>>,
    {
        Self(Arc::new(move || {
            let password = fetch();
            Box::pin(async { password.await.map_err(Into::into) })
        }))
    }

    /// The password to use now. A store calls this for each connection that it opens.
    ///
    /// # Errors
    /// `Unavailable`, so that it is tried again, with the function's error as the source.
    pub async fn fetch(&self) -> Result<String> {
        (self.0)().await.map_err(|cause| {
            let problem = format!("its password could not be fetched: {cause}");
            Error::with_source(ErrorKind::Unavailable, problem, cause)
        })
    }
}

impl fmt::Debug for PasswordSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PasswordSource").finish_non_exhaustive()
    }
}

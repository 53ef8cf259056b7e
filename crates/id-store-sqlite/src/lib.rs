#![doc = include_str!("../README.md")]

mod audit;
mod batch;
mod database;
mod failure;
mod file_identity;
mod operation;
mod placement;
mod queue;
mod request;
mod schema;
mod thread;
mod url;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use id_core::internal::log_findings;
use id_core::store::{
    Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait,
};
use id_core::{Durability, HiSource, Result};

use self::database::OpenMode;
use self::operation::{Audit, CheckCreation};
use self::thread::StoreThread;
use self::url::Settings;

/// Counters in a SQLite file.
///
/// Clones share one connection and one thread, which commits all waiting requests in one
/// transaction. While 100,000 requests wait, a further one fails at once with `Unavailable`.
#[derive(Clone)]
pub struct SqliteStore {
    thread: Arc<StoreThread>,
}

impl SqliteStore {
    /// Opens a file that exists. The store's tables are added with its first counter.
    ///
    /// # Errors
    /// `NotFound`, `Corrupt` if it is not a database, `NewerFormat`, or `Unavailable` if it stays
    /// locked. `Refused` if it is read-only, or if IDs could repeat because it is mounted on its
    /// own, has a second hard link, or is on a network file system. To accept that risk, use
    /// [`connect`](Self::connect).
    pub fn open<P: AsRef<Path>>(
        path: P,
    ) -> impl Future<Output = Result<Self>> + Send + 'static + use<P> {
        Self::start(Ok(Settings::new(path.as_ref(), OpenMode::Existing)))
    }

    /// Opens a file, and creates it if it is missing. Its folder must exist.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_or_create<P: AsRef<Path>>(
        path: P,
    ) -> impl Future<Output = Result<Self>> + Send + 'static + use<P> {
        Self::start(Ok(Settings::new(path.as_ref(), OpenMode::Create)))
    }

    /// Opens `sqlite:ids.db` or `sqlite:///var/lib/app/ids.db`. With `?mode=rwc`, it creates a
    /// missing file. With `accept_risk=true`, it uses a file that would be refused as unsafe, and
    /// the [audit](HiSource::audit) reports the risk.
    ///
    /// # Errors
    /// `InvalidInput` for a bad URL, and otherwise as for [`open`](Self::open).
    pub fn connect(url: &str) -> impl Future<Output = Result<Self>> + Send + use<> {
        Self::start(url::parse(url))
    }

    async fn start(settings: Result<Settings>) -> Result<Self> {
        let settings = settings?.with_absolute_path()?;
        let thread = Arc::new(StoreThread::start(settings).await?);
        let store = Self { thread };
        log_findings(&store).await;
        Ok(store)
    }
}

#[async_trait]
impl HiSource for SqliteStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.thread.call(request).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.thread.call(request).await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.thread.call(request).await
    }

    fn durability(&self) -> Durability {
        Durability::Trusted
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        self.thread.call(request).await
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        self.thread.call(Audit(self.thread.path.clone())).await
    }

    async fn check_creation(&self) -> Result<()> {
        self.thread.call(CheckCreation).await
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteStore")
            .field(&self.thread.path)
            .finish()
    }
}

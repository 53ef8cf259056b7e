#![doc = include_str!("../README.md")]

mod audit;
mod database;
mod failure;
mod file_identity;
mod placement;
mod schema;
mod url;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use id_core::store::kit::{lock, log_findings};
use id_core::store::{
    Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Swap, Witness, async_trait,
};
use id_core::{Durability, Error, ErrorKind, HiSource, Result};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use self::database::{Database, OpenMode};
use self::failure::Failure;
use self::url::Settings;

/// Counters in a SQLite file. Clones share one connection.
#[derive(Clone)]
pub struct SqliteStore(Arc<Shared>);

struct Shared {
    path: PathBuf,
    /// `None` only while it is being dropped.
    database: Mutex<Option<Database>>,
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
        let store = off_executor(move |_| {
            let database = Mutex::new(Some(open_if_safe(&settings)?));
            let path = settings.path;
            Ok(Self(Arc::new(Shared { path, database })))
        })
        .await?;
        log_findings(&store).await;
        Ok(store)
    }

    async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Database) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T> {
        let shared = Arc::clone(&self.0);
        off_executor(move |caller| {
            let mut database = lock(&shared.database);
            // Behind a locked file, jobs pile up whose callers have timed out.
            let wanted = database.as_mut().filter(|_| !caller.is_closed());
            job(wanted.ok_or_else(abandoned)?).map_err(|failure| failure.into_error(&shared.path))
        })
        .await
    }
}

fn open_if_safe(settings: &Settings) -> Result<Database> {
    // First, so that a refused file is left as it was.
    audit::refuse_unsafe_file(settings)?;
    let database = Database::open(&settings.path, settings.mode)
        .map_err(|failure| failure.into_error(&settings.path))?;
    // Again, because a symbolic link to a missing file shows where it leads only now.
    audit::refuse_unsafe_file(settings)?;
    Ok(database)
}

async fn off_executor<T: Send + 'static>(
    job: impl FnOnce(&oneshot::Sender<Result<T>>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (caller, result) = oneshot::channel();
    let runtime = Handle::try_current().map_err(|_| abandoned())?;
    runtime.spawn_blocking(move || {
        let result = job(&caller);
        let _ = caller.send(result);
    });
    result.await.map_err(|_| abandoned())?
}

fn abandoned() -> Error {
    let problem = "the SQLite store needs a running tokio runtime";
    Error::new(ErrorKind::Unavailable, problem).with_remedy("call from one, or use id-sync")
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Closing the last connection writes the log back, which waits for the disk.
        if let Ok(runtime) = Handle::try_current() {
            let database = std::mem::take(&mut self.database);
            runtime.spawn_blocking(move || drop(database));
        }
    }
}

fn reply<T>(value: T, witness: bool) -> Reply<T> {
    let witness = witness.then(|| Witness::new("sqlite", SystemTime::now()));
    Reply::new(value, witness)
}

#[async_trait]
impl HiSource for SqliteStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.run(move |database| {
            let record = database.read(|sql| schema::get(sql, &request.name))?;
            Ok(reply(record.flatten(), request.witness))
        })
        .await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.run(move |database| {
            if request.matches(None) && request.replacement.is_some() {
                database.set_up()?;
            }
            let swapped = database.write(|sql| {
                let current = schema::get(sql, &request.name)?;
                let matches = request.matches(current.as_ref());
                if matches {
                    schema::put(sql, &request.name, request.result(current.as_ref()))?;
                }
                Ok(matches)
            })?;
            Ok(reply(
                swapped.unwrap_or(request.matches(None)),
                request.witness,
            ))
        })
        .await
    }

    async fn list(&self, request: List) -> Result<Page> {
        let page = self.run(move |database| database.read(|sql| schema::list(sql, &request)));
        Ok(page.await?.unwrap_or(Page::new(Vec::new(), None)))
    }

    fn durability(&self) -> Durability {
        Durability::Trusted
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        self.run(move |database| {
            let outcome = database.write(|sql| {
                let outcome = request.decide(schema::get(sql, &request.name)?.as_ref());
                if let Reserved::Granted { to, .. } = outcome {
                    schema::set_mark(sql, &request.name, to)?;
                }
                Ok(outcome)
            })?;
            Ok(reply(outcome.unwrap_or(Reserved::Missing), request.witness))
        })
        .await
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        let path = self.0.path.clone();
        off_executor(move |_| Ok(audit::findings(&path))).await
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteStore").field(&self.0.path).finish()
    }
}

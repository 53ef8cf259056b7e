//! One connection, and what makes its commits durable. Everything here blocks.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use backon::{BlockingRetryable, ConstantBuilder};
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

use crate::failure::Failure;
use crate::file_identity::FileIdentity;
use crate::schema;

/// How long to wait for another connection's lock. It is under the generators' default timeout, so
/// that their callers get to see the cause.
const LOCK_TIMEOUT: Duration = Duration::from_secs(4);

/// The pause between two tries for a lock. SQLite's own busy handler backs off to 100 ms, and then
/// rarely hits the short moments in which busy processes leave the lock free.
const LOCK_PAUSE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OpenMode {
    /// A missing file is an error.
    Existing,
    /// A missing file is created, with the store's tables.
    Create,
}

/// What a transaction needs. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    /// The write lock, from the start.
    Write,
    /// The store's tables, which are added if the file lacks them.
    Create,
}

pub(crate) struct Database {
    connection: Connection,
    file: FileIdentity,
    /// The write-ahead log, once the store's tables are known to exist.
    log: Option<FileIdentity>,
}

impl Database {
    pub fn open(path: &Path, mode: OpenMode) -> Result<Self, Failure> {
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(Failure::IsFolder),
            // SQLite would open it, and fail only at the first write.
            Ok(found) if found.permissions().readonly() => return Err(Failure::ReadOnly),
            Err(error) if error.kind() == io::ErrorKind::NotFound => match mode {
                OpenMode::Existing => return Err(Failure::NoFile),
                OpenMode::Create if !path.parent().is_some_and(Path::is_dir) => {
                    return Err(Failure::NoFolder);
                }
                OpenMode::Create => {}
            },
            Err(error) => return Err(error.into()),
            Ok(_) => {}
        }
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, mode == OpenMode::Create);
        let connection = Connection::open_with_flags(path, flags)?;
        let file = FileIdentity::of(path.into())?;
        // `retry_while_locked` does the waiting.
        connection.busy_timeout(Duration::ZERO)?;
        let mut database = Self {
            connection,
            file,
            log: None,
        };
        retry_while_locked(|| {
            // With less than FULL, power loss undoes commits. macOS needs fullfsync as well.
            let durable = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";
            database.connection.execute_batch(durable)?;
            // Many counters change most pages in every few commits. By default they would not fit
            // in the cache, and the log would be written back after every third. Each is 16 MiB.
            let roomy = "PRAGMA cache_size = 4096; PRAGMA wal_autocheckpoint = 4096";
            database.connection.execute_batch(roomy)?;
            database.find_tables(mode == OpenMode::Create)
        })?;
        Ok(database)
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// Runs `job` in a transaction, and commits it unless `job` fails. If the file has no tables of
    /// ours, `job` gets `None`. If a lock is in the way, it is rolled back and tried again.
    pub fn transact(
        &mut self,
        access: Access,
        mut job: impl FnMut(Option<&Connection>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.check_files()?;
        retry_while_locked(|| {
            if !self.find_tables(access == Access::Create)? {
                return job(None);
            }
            let transaction = begin(&mut self.connection, access)?;
            schema::check_version(&transaction)?;
            job(Some(&transaction))?;
            Ok(transaction.commit()?)
        })?;
        self.check_files()
    }

    /// Whether the file has the store's tables. A file without them is left untouched, unless
    /// `create` is set.
    fn find_tables(&mut self, create: bool) -> Result<bool, Failure> {
        if self.log.is_some() {
            return Ok(true);
        }
        // First, so that a newer format is left untouched too.
        let exists = schema::exists(&self.connection)?;
        if !exists && !create {
            return Ok(false);
        }
        self.switch_to_wal()?;
        // This also opens the log, which then stays for as long as the connection does.
        let access = if exists { Access::Read } else { Access::Write };
        let transaction = begin(&mut self.connection, access)?;
        if !schema::exists(&transaction)? {
            schema::create(&transaction)?;
        }
        transaction.commit()?;
        let mut log = fs::canonicalize(&self.file.path)?.into_os_string();
        log.push("-wal");
        self.log = Some(FileIdentity::of(log.into())?);
        Ok(true)
    }

    fn switch_to_wal(&self) -> Result<(), Failure> {
        // The switch must wait for readers, and only SQLite's own wait keeps new ones out.
        self.connection.busy_timeout(LOCK_TIMEOUT)?;
        let pragma = "PRAGMA journal_mode = WAL";
        let mode = (self.connection).query_row(pragma, [], |row| row.get::<_, String>(0));
        self.connection.busy_timeout(Duration::ZERO)?;
        (mode? == "wal").then_some(()).ok_or(Failure::NoWal)
    }

    /// In WAL mode a connection carries on after its files are deleted or replaced, writing where
    /// nobody else will look.
    fn check_files(&self) -> Result<(), Failure> {
        self.file.check_unchanged()?;
        self.log
            .as_ref()
            .map_or(Ok(()), FileIdentity::check_unchanged)
    }
}

fn begin(connection: &mut Connection, access: Access) -> rusqlite::Result<Transaction<'_>> {
    connection.transaction_with_behavior(match access {
        Access::Read => TransactionBehavior::Deferred,
        Access::Write | Access::Create => TransactionBehavior::Immediate,
    })
}

fn retry_while_locked<T>(attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    let began = Instant::now();
    let pauses = ConstantBuilder::new().with_delay(LOCK_PAUSE).with_jitter();
    attempt
        .retry(pauses.without_max_times())
        .when(|failure| failure.is_busy() && began.elapsed() < LOCK_TIMEOUT)
        .call()
}

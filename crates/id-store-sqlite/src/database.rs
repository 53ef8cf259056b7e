//! One connection, and what makes its commits durable. Everything here blocks.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use backon::{BlockingRetryable, ConstantBuilder};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use crate::failure::Failure;
use crate::file_identity::FileIdentity;
use crate::schema;

/// Under the generators' default timeout, so that their callers get to see the cause.
const BUSY_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OpenMode {
    Existing,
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
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // With less than FULL, power loss undoes commits. macOS needs fullfsync as well.
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        let mut database = Self {
            connection,
            file,
            log: None,
        };
        if !database.has_tables()? && mode == OpenMode::Create {
            database.set_up()?;
        }
        Ok(database)
    }

    /// Switches to WAL and creates the tables, unless that is done.
    pub fn set_up(&mut self) -> Result<(), Failure> {
        if self.log.is_some() {
            return Ok(());
        }
        // First, so that a newer format is left untouched.
        let exists = schema::exists(&self.connection)?;
        // Processes that switch a new file together get SQLITE_BUSY at once, despite the timeout.
        let pauses = ConstantBuilder::new()
            .with_delay(BUSY_TIMEOUT / 200)
            .with_max_times(100)
            .with_jitter();
        let began = std::time::Instant::now();
        let switch = || self.switch_to_wal();
        let again = |failure: &Failure| failure.is_busy() && began.elapsed() < BUSY_TIMEOUT;
        switch.retry(pauses).when(again).call()?;
        let behavior = if exists {
            TransactionBehavior::Deferred
        } else {
            TransactionBehavior::Immediate
        };
        // This also opens the log, which then stays for as long as the connection does.
        let transaction = self.connection.transaction_with_behavior(behavior)?;
        if !schema::exists(&transaction)? {
            schema::create(&transaction)?;
        }
        transaction.commit()?;
        let mut log = fs::canonicalize(&self.file.path)?.into_os_string();
        log.push("-wal");
        self.log = Some(FileIdentity::of(log.into())?);
        Ok(())
    }

    fn switch_to_wal(&self) -> Result<(), Failure> {
        let pragma = "PRAGMA journal_mode = WAL";
        let mode: String = self.connection.query_row(pragma, [], |row| row.get(0))?;
        (mode == "wal").then_some(()).ok_or(Failure::NoWal)
    }

    fn has_tables(&mut self) -> Result<bool, Failure> {
        if self.log.is_none() && schema::exists(&self.connection)? {
            self.set_up()?;
        }
        Ok(self.log.is_some())
    }

    /// Runs `job` in a transaction. `None` if the file has no tables of ours.
    pub fn read<T>(
        &mut self,
        job: impl FnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        self.transact(TransactionBehavior::Deferred, job)
    }

    /// As `read`, with the write lock held from the start.
    pub fn write<T>(
        &mut self,
        job: impl FnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        self.transact(TransactionBehavior::Immediate, job)
    }

    fn transact<T>(
        &mut self,
        behavior: TransactionBehavior,
        job: impl FnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        self.check_files()?;
        if !self.has_tables()? {
            return Ok(None);
        }
        let transaction = self.connection.transaction_with_behavior(behavior)?;
        schema::check_version(&transaction)?;
        let value = job(&transaction)?;
        transaction.commit()?;
        self.check_files()?;
        Ok(Some(value))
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

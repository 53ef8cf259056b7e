//! What many tests use.

use std::collections::HashSet;
use std::fmt::Debug;
use std::fs::{self, File};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;

use id_core::{Error, ErrorKind, HiLo, HiLoConfig, HiSource, Refill, Result};
use integration_tests::{Watchdog, connect_any, wait_until};
pub use integration_tests::{seeded, warnings};
use tempfile::NamedTempFile;
use tokio_postgres::{Client, NoTls};

pub type Store = Arc<dyn HiSource>;

pub async fn connect(url: &str) -> Store {
    connect_any(url).await.unwrap()
}

/// A connection of the application's own.
pub async fn postgres_client(url: &str) -> std::result::Result<Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// A counter named `orders`, created if missing, that takes `block` at a time.
pub fn orders(block: u64) -> HiLoConfig {
    HiLoConfig::new("orders")
        .create_if_missing(true)
        .refill(Refill::fixed(block))
}

/// Connects, opens `orders` and draws one ID.
pub async fn first_id(url: &str) -> Result<i64> {
    HiLo::open(connect_any(url).await?, orders(1))
        .await?
        .next_id()
        .await
}

pub async fn draw(count: usize, next: impl AsyncFn() -> Result<i64>) -> Vec<i64> {
    let mut ids = Vec::new();
    for _ in 0..count {
        ids.push(next().await.unwrap());
    }
    ids
}

/// Asserts the error's kind, and that its message has all of `words`.
#[track_caller]
pub fn fails(result: Result<impl Debug>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(
            error.to_string().contains(word),
            "{word:?} is not in: {error}"
        );
    }
    error
}

/// Every password in these tests has this in it.
pub const SECRET: &str = "hunter2";

/// As `fails`, for connecting. Also asserts that the password is not shown.
pub async fn refuses(url: &str, kind: ErrorKind, words: &[&str]) {
    let error = fails(connect_any(url).await, kind, words);
    assert!(!format!("{error} {error:?}").contains(SECRET), "{error:?}");
}

pub fn duplicates(ids: &[i64]) -> usize {
    ids.len() - HashSet::<&i64>::from_iter(ids).len()
}

/// A running `drawer`, killed when dropped.
pub struct Drawer {
    watchdog: Option<Watchdog>,
    child: Child,
    output: NamedTempFile,
    errors: NamedTempFile,
}

impl Drawer {
    /// `arguments` are split at spaces.
    pub fn start(url: &str, arguments: &str) -> Self {
        let (output, errors) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_drawer"));
        command.arg(url).args(arguments.split(' '));
        command
            .stdout(File::create(&output).unwrap())
            .stderr(File::create(&errors).unwrap());
        let child = command.spawn().unwrap();
        Self {
            watchdog: Some(Watchdog::of(&child)),
            child,
            output,
            errors,
        }
    }

    /// The IDs so far. A kill can leave half a line.
    pub fn ids(&self) -> Vec<i64> {
        let text = fs::read_to_string(&self.output).unwrap();
        let lines = text
            .split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n'));
        lines.map(|line| line.parse().unwrap()).collect()
    }

    pub fn errors(&self) -> String {
        fs::read_to_string(&self.errors).unwrap()
    }

    /// Waits until it has drawn `count` more.
    pub fn wait_for(&mut self, count: usize) {
        let wanted = self.ids().len() + count;
        wait_until("the process draws", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.errors());
            self.ids().len() >= wanted
        });
    }

    pub fn wait(&mut self) -> ExitStatus {
        let status = self.child.wait().unwrap();
        self.watchdog = None;
        status
    }

    /// Waits for it to succeed.
    pub fn finish(mut self) -> Vec<i64> {
        assert!(self.wait().success(), "{}", self.errors());
        self.ids()
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) -> Vec<i64> {
        let _ = self.child.kill();
        self.wait();
        self.ids()
    }
}

impl Drop for Drawer {
    fn drop(&mut self) {
        self.kill();
    }
}

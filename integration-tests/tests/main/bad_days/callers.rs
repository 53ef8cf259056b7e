//! Callers that each begin a transaction on PostgreSQL, draw a key, and insert a row with it.

use std::collections::HashSet;
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use id_core::IdGenerator;
use integration_tests::wait_until;
use tokio::sync::RwLock;
use tokio::task::{JoinSet, block_in_place, spawn_blocking};
use tokio::time::sleep;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::support::postgres_client;

/// How long an ID can be handed out after its counter has gone back.
const EXPIRY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub enum Keys {
    /// The control.
    Nextval,
    Async(Arc<dyn IdGenerator>),
    Blocking(Arc<dyn id_sync::IdGenerator>),
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Inserted(i64),
    Duplicate(i64),
    Failed(String),
}

#[derive(Debug)]
pub struct Attempt {
    pub caller: usize,
    table: &'static str,
    /// Just before the draw.
    pub asked_at: Instant,
    pub outcome: Outcome,
}

/// They stop when this is dropped.
#[derive(Default)]
pub struct Callers {
    tasks: JoinSet<()>,
    pub attempts: Arc<Mutex<Vec<Attempt>>>,
    /// While this is locked for writing, no caller has a transaction.
    pub gate: Arc<RwLock<()>>,
}

impl Keys {
    pub fn of(generator: impl IdGenerator + 'static) -> Self {
        Self::Async(Arc::new(generator))
    }

    async fn draw(&self, client: &Client) -> Result<i64, Box<dyn Error + Send + Sync>> {
        Ok(match self.clone() {
            Self::Async(generator) => generator.next_id().await?,
            Self::Blocking(generator) => spawn_blocking(move || generator.next_id()).await??,
            Self::Nextval => {
                let messages = client
                    .simple_query("SELECT nextval('orders_id_seq')")
                    .await?;
                let SimpleQueryMessage::Row(row) = &messages[1] else {
                    unreachable!("the row follows its description")
                };
                row.get(0).unwrap().parse()?
            }
        })
    }
}

impl Callers {
    /// Starts a caller whose transactions each take `work_ms` longer, once the row is inserted.
    pub fn add(&mut self, url: &str, table: &'static str, keys: Keys, work_ms: u64) {
        let (url, caller) = (url.to_owned(), self.tasks.len());
        let (attempts, gate) = (Arc::clone(&self.attempts), Arc::clone(&self.gate));
        self.tasks.spawn(async move {
            let mut connection: Option<Client> = None;
            loop {
                let _open = gate.read().await;
                let mut asked_at = Instant::now();
                let attempt = async {
                    let client = match connection.take_if(|it| !it.is_closed()) {
                        Some(client) => connection.insert(client),
                        None => connection.insert(postgres_client(&url).await?),
                    };
                    client.batch_execute("BEGIN").await?;
                    asked_at = Instant::now();
                    let id = keys.draw(client).await?;
                    match client
                        .batch_execute(&format!("INSERT INTO {table} VALUES ({id})"))
                        .await
                    {
                        Err(error) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => {
                            return Ok(Outcome::Duplicate(id));
                        }
                        inserted => inserted?,
                    }
                    sleep(Duration::from_millis(work_ms)).await;
                    client.batch_execute("COMMIT").await?;
                    Ok::<_, Box<dyn Error + Send + Sync>>(Outcome::Inserted(id))
                };
                let outcome =
                    (attempt.await).unwrap_or_else(|error| Outcome::Failed(error.to_string()));
                if !matches!(outcome, Outcome::Inserted(_)) {
                    if let Some(client) = &connection {
                        let _ = client.batch_execute("ROLLBACK").await;
                    }
                    sleep(Duration::from_millis(5)).await;
                }
                attempts.lock().unwrap().push(Attempt {
                    caller,
                    table,
                    asked_at,
                    outcome,
                });
            }
        });
    }

    pub fn rows(&self) -> usize {
        let attempts = self.attempts.lock().unwrap();
        attempts
            .iter()
            .filter(|it| matches!(it.outcome, Outcome::Inserted(_)))
            .count()
    }

    /// Waits until each has inserted `rows` more.
    pub fn wait_for(&self, rows: usize) {
        let began = Instant::now();
        let has_enough = |caller| {
            let attempts = self.attempts.lock().unwrap();
            let own = attempts
                .iter()
                .filter(|it| it.caller == caller && it.asked_at > began);
            let is_in_doubt = |it: &&Attempt| matches!(&it.outcome, Outcome::Failed(error) if error.contains("gone back"));
            if let Some(stopped) = own.clone().find(is_in_doubt) {
                panic!("{stopped:?}");
            }
            own.filter(|it| matches!(it.outcome, Outcome::Inserted(_)))
                .count()
                >= rows
        };
        block_in_place(|| {
            wait_until("every caller goes on", || {
                (0..self.tasks.len()).all(has_enough)
            })
        });
    }

    /// Asserts that all go on after a counter went back, which it had by `ended`. Only a key that was
    /// given in the 500 ms after that may collide, and only once.
    pub async fn assert_unharmed(&self, began: Instant, ended: Instant) {
        sleep(4 * EXPIRY).await;
        self.wait_for(20);
        let attempts = self.attempts.lock().unwrap();
        // A transaction that was open at the time is at risk with `nextval` too.
        let at_risk = began - EXPIRY..ended + EXPIRY;
        let key_of = |it: &Attempt| match it.outcome {
            Outcome::Inserted(id) | Outcome::Duplicate(id) => Some((it.table, id)),
            Outcome::Failed(_) => None,
        };
        let given_at_risk = attempts.iter().filter(|it| at_risk.contains(&it.asked_at));
        let mut may_collide = HashSet::<_>::from_iter(given_at_risk.filter_map(key_of));
        for attempt in attempts.iter() {
            match attempt.outcome {
                Outcome::Inserted(_) => {}
                Outcome::Duplicate(id) => {
                    assert!(may_collide.remove(&(attempt.table, id)), "{attempt:?}")
                }
                Outcome::Failed(_) => assert!(at_risk.contains(&attempt.asked_at), "{attempt:?}"),
            }
        }
    }
}

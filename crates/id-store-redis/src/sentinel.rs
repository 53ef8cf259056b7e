//! Which server the sentinels call the primary.
//!
//! A primary that was replaced goes on accepting writes: for several seconds after a planned
//! failover, and for as long as a partition lasts. It cannot know, so its replies count only while
//! enough sentinels still name it.
//!
//! One sentinel is not enough in a partition, because it may be cut off together with the old
//! primary. A majority is: any two majorities share a sentinel, so once one has named the new
//! primary, none names the old one. The majority is of the sentinels in the URL, because their own
//! count of each other is wrong after one of them was replaced. Only where the URL leads to fewer
//! than three does [that count](crate::peers) have to do.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, Stream, StreamExt};
use id_core::store::Finding;
use id_core::store::kit::Reconnecting;
use id_core::{Error, ErrorKind, Result};
use tokio::time::sleep;

use crate::connection::Connection;
use crate::errors::{driver_error, is_failed_login, is_unknown_command};
use crate::peers::{self, Hearing};
use crate::recent::{HOLDS_FOR, Recent};
use crate::tally::{FEWEST_FOR_A_MAJORITY, Tally, Vote};
use crate::target::{Address, Target, Topology};

/// How long the audit, which runs at connect, waits for a silent sentinel.
const AUDIT_WAIT: Duration = Duration::from_millis(500);

/// Sentinels of which a majority must name the primary. There may be just one.
pub(crate) struct Panel {
    sentinels: Vec<Arc<Sentinel>>,
    primary: Recent<Address>,
}

/// The panels to try in turn: one of all the sentinels, or else one for each.
pub(crate) fn panels(target: &Arc<Target>) -> Vec<Arc<Panel>> {
    let sentinel = |address| Arc::new(Sentinel::new(target, address));
    let sentinels: Vec<_> = target.addresses.iter().map(sentinel).collect();
    let needs_majority =
        target.guards_against_partitions() && sentinels.len() >= FEWEST_FOR_A_MAJORITY;
    let size = if needs_majority { sentinels.len() } else { 1 };
    let panel = |sentinels: &[Arc<Sentinel>]| {
        Arc::new(Panel {
            sentinels: sentinels.to_vec(),
            primary: Recent::new(),
        })
    };
    sentinels.chunks(size).map(panel).collect()
}

impl Panel {
    /// The server that a majority named within the last [`HOLDS_FOR`].
    pub async fn primary(&self) -> Result<Address> {
        self.primary.get(HOLDS_FOR, || self.ask_all()).await
    }

    /// Fails if the reply that has just come from `server` may be from a primary that was replaced.
    pub async fn confirm(&self, server: &Address) -> Result<()> {
        if self.primary().await? != *server {
            return Err(unavailable("the primary has been replaced".into()));
        }
        Ok(())
    }

    /// Names each sentinel that is listed twice or may be, and one that may be cut off unawares.
    pub async fn risks(&self) -> Vec<Finding> {
        let answers = self.ask_each().take_until(sleep(AUDIT_WAIT));
        let answers: Vec<Result<Vote>> = answers.collect().await;
        let mut tally = Tally::new(self.sentinels.len());
        answers.into_iter().for_each(|answer| tally.add(answer));
        tally.risks()
    }

    async fn ask_all(&self) -> Result<Address> {
        let mut answers = self.ask_each();
        let mut tally = Tally::new(self.sentinels.len());
        while let Some(answer) = answers.next().await {
            tally.add(answer);
            if let Some(primary) = tally.named_by_majority() {
                return Ok(primary.clone());
            }
        }
        Err(tally.no_majority())
    }

    /// Each question is a task, so that the slowest sentinel can still answer after the majority has.
    /// A question that was dropped would cost that sentinel its connection.
    fn ask_each(&self) -> impl Stream<Item = Result<Vote>> {
        let ask = |sentinel: &Arc<Sentinel>| tokio::spawn(Arc::clone(sentinel).ask());
        let tasks: FuturesUnordered<_> = self.sentinels.iter().map(ask).collect();
        tasks.map(|task| task.unwrap_or_else(|ended| Err(unavailable(ended.to_string()))))
    }
}

struct Sentinel {
    target: Arc<Target>,
    address: Address,
    session: Reconnecting<SentinelSession>,
}

#[derive(Clone)]
struct SentinelSession {
    connection: Connection,
    /// It is read on each connection, because a name can lead to another sentinel each time.
    id: Option<String>,
}

impl Sentinel {
    fn new(target: &Arc<Target>, address: &Address) -> Self {
        // It gives up before the whole call does, so that the error can say who was silent.
        let timeout = target.options.timeout * 3 / 4;
        Self {
            target: Arc::clone(target),
            address: address.clone(),
            session: Reconnecting::new(timeout),
        }
    }

    async fn ask(self: Arc<Self>) -> Result<Vote> {
        let Topology::Sentinel { master, login } = &self.target.topology else {
            unreachable!("only a Sentinel URL has sentinels");
        };
        let name = format!("sentinel {}", self.address);
        let explain = |error| with_sentinel_remedy(error).with_context(&name);
        let connect = || async {
            let connection = Connection::open(&self.target, &self.address, login, 0).await;
            let connection = connection.map_err(explain)?;
            let mut question = redis::cmd("SENTINEL");
            let id = connection.ask_if_allowed(question.arg("MYID")).await;
            let id = id.map_err(explain)?;
            Ok(SentinelSession { connection, id })
        };
        let target = &self.target;
        let ask = |session: SentinelSession| async move {
            // First, so that the name is at least as new as what it has heard.
            let mut hearing = Hearing::default();
            if target.guards_against_partitions() {
                hearing = peers::hearing(&session.connection, master)
                    .await
                    .map_err(explain)?;
            }
            let mut question = redis::cmd("SENTINEL");
            question.arg("GET-MASTER-ADDR-BY-NAME").arg(master);
            let primary = session.connection.ask(&question).await.map_err(explain)?;
            Ok((session.id, hearing, primary))
        };
        let (id, hearing, primary) = self.session.call(&name, connect, ask).await?;
        match primary {
            Some((host, port)) => Ok(Vote {
                sentinel: self.address.clone(),
                id,
                hearing,
                primary: Address::Tcp { host, port },
            }),
            None => Err(unavailable(format!("{name}: that master was not found"))
                .with_remedy("check its name in the URL")),
        }
    }
}

fn with_sentinel_remedy(error: Error) -> Error {
    match driver_error(&error) {
        Some(cause) if is_failed_login(cause) => {
            error.with_remedy("check sentinel_username and sentinel_password")
        }
        Some(cause) if is_unknown_command(cause) => {
            error.with_remedy("it is not a sentinel, so list the sentinels' own ports")
        }
        _ => error,
    }
}

fn unavailable(problem: String) -> Error {
    Error::new(ErrorKind::Unavailable, problem)
}

//! Which server a sentinel calls the primary.
//!
//! After a planned failover the old primary accepts writes for several seconds more, and cannot
//! know that it was replaced. So its replies count only while a sentinel still names it.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use id_core::store::kit::lock;
use id_core::{ErrorKind, Result};
use redis::aio::MultiplexedConnection;

use crate::target::{Address, Target};

/// How long an answer holds. What the old primary grants meanwhile must stay within the second that
/// recovery adds as its margin.
const HOLDS_FOR: Duration = Duration::from_millis(250);

pub(crate) struct Sentinel {
    pub primary: Address,
    master: String,
    connection: MultiplexedConnection,
    /// When the last question was sent whose answer was `primary`.
    confirmed: Mutex<Instant>,
}

impl Sentinel {
    pub async fn ask(
        connection: MultiplexedConnection,
        target: &Target,
        master: &str,
    ) -> Result<Self> {
        let asked = Instant::now();
        Ok(Self {
            primary: primary(connection.clone(), target, master).await?,
            master: master.into(),
            connection,
            confirmed: Mutex::new(asked),
        })
    }

    /// Fails if the reply that has just come may be from a primary that was replaced.
    pub async fn confirm(&self, target: &Target) -> Result<()> {
        let now = Instant::now();
        if now < *lock(&self.confirmed) + HOLDS_FOR {
            return Ok(());
        }
        if primary(self.connection.clone(), target, &self.master).await? != self.primary {
            return Err(target.error(ErrorKind::Unavailable, "the primary has been replaced"));
        }
        *lock(&self.confirmed) = now;
        Ok(())
    }
}

async fn primary(
    mut sentinel: MultiplexedConnection,
    target: &Target,
    master: &str,
) -> Result<Address> {
    let mut question = redis::cmd("SENTINEL");
    question.arg("GET-MASTER-ADDR-BY-NAME").arg(master);
    let answer = question.query_async::<Option<Address>>(&mut sentinel).await;
    answer.map_err(|it| target.failed(it))?.ok_or_else(|| {
        let problem = "that master was not found; check its name in the URL";
        target.error(ErrorKind::Unavailable, problem)
    })
}

//! Whether the other primaries of a cluster could be replacing this one.
//!
//! A majority of the primaries replace one that they have not heard from for `cluster-node-timeout`.
//! It stops by itself only when its own pings have gone unanswered for that long, and it may send
//! them half a timeout after the cut. So it can accept writes for seconds beside its successor.
//!
//! Its replies therefore count only while the primaries that owe it an answer to a ping are no
//! majority. That ends at most half a timeout after the cut, whatever the timeout is. The age of a
//! ping is left out of it, because a node that wakes from a pause has only fresh ones.

use std::time::Duration;

use id_core::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep_until};

use crate::connection::Connection;
use crate::errors::cannot_see_a_partition;
use crate::recent::{HOLDS_FOR, Recent};
use crate::target::Target;

/// How long a reply is held back for pings that may only be on their way.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// The first pause before the node is asked again during that wait. Each is twice the last.
const FIRST_PAUSE: Duration = Duration::from_millis(10);

/// What one node hears of the other primaries.
pub(crate) struct Quorum {
    longest_wait: Duration,
    last_check: Recent<()>,
}

impl Quorum {
    /// `None` unless the store is a guarded cluster whose user has not accepted the risk.
    pub fn if_needed(target: &Target) -> Option<Self> {
        (target.is_cluster() && target.guards_against_partitions()).then(|| Self {
            // It ends before the whole call does, so that the error can give the cause.
            longest_wait: LONGEST_WAIT.min(target.options.timeout / 2),
            last_check: Recent::new(),
        })
    }

    /// Fails if the reply that has just come on `connection` may be from a primary that was replaced.
    pub async fn confirm(&self, connection: &Connection) -> Result<()> {
        let check = || self.check(connection);
        self.last_check.get(HOLDS_FOR, check).await
    }

    async fn check(&self, connection: &Connection) -> Result<()> {
        let deadline = Instant::now() + self.longest_wait;
        let mut pause = FIRST_PAUSE;
        loop {
            let view = View::ask(connection).await?;
            if !view.is_primary {
                let error = Error::new(ErrorKind::Unavailable, "it has been replaced");
                return Err(error.with_remedy("try again"));
            }
            if !view.misses_a_majority() {
                return Ok(());
            }
            if Instant::now() >= deadline {
                return Err(view.cut_off());
            }
            sleep_until(deadline.min(Instant::now() + pause)).await;
            pause *= 2;
        }
    }
}

/// A node's reply to `CLUSTER NODES`. Only primaries with slots are counted, since only they vote.
#[derive(Debug, Default, PartialEq)]
struct View {
    is_primary: bool,
    /// The node itself is among them.
    primaries: usize,
    unheard: usize,
}

impl View {
    async fn ask(connection: &Connection) -> Result<Self> {
        let mut question = redis::cmd("CLUSTER");
        let reply: Option<String> = connection.ask_if_allowed(question.arg("NODES")).await?;
        let reply = reply.ok_or_else(|| cannot_see_a_partition("CLUSTER", "NODES"))?;
        Ok(Self::read(&reply))
    }

    fn read(reply: &str) -> Self {
        let mut view = Self::default();
        for line in reply.lines() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let [_, _, flags, _, ping_sent, _, _, link, _first_slots, ..] = fields[..] else {
                continue;
            };
            let has_flag = |wanted| flags.split(',').any(|flag| flag == wanted);
            if !has_flag("master") {
                continue;
            }
            view.primaries += 1;
            if has_flag("myself") {
                view.is_primary = true;
            } else if ping_sent != "0" || link != "connected" {
                view.unheard += 1;
            }
        }
        view
    }

    fn misses_a_majority(&self) -> bool {
        self.unheard > self.primaries / 2
    }

    fn cut_off(&self) -> Error {
        let problem = format!(
            "it does not hear from {} of the {} primaries, which could replace it",
            self.unheard, self.primaries
        );
        Error::new(ErrorKind::Unavailable, problem).with_remedy(
            "check those nodes and the network between them. To believe it although IDs may then \
             repeat, add accept_risk=true to the store's URL",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_primaries_with_slots_are_counted() {
        let view = View::read(
            "a h:1@2 myself,master - 0 9 1 connected 0-99 [5->-b]\n\
             b h:3@4,name master - 0 9 2 connected 100\n\
             c h:5@6 master,fail? - 7 6 3 connected 101\n\
             d :0@0 master,noaddr - 0 6 4 disconnected 102\n\
             e h:7@8 master - 7 6 5 disconnected\n\
             f h:9@10 slave a 7 6 1 disconnected\n",
        );
        let expected = View {
            is_primary: true,
            primaries: 4,
            unheard: 2,
        };
        assert_eq!(view, expected);
        assert!(!view.misses_a_majority());
    }

    #[test]
    fn a_node_that_has_lost_its_slots_is_no_primary() {
        for myself in ["slave b 0 9 2 connected", "master - 0 9 1 connected"] {
            let reply = format!("a h:1@2 myself,{myself}\nb h:3@4 master - 0 9 2 connected 0-99");
            assert!(!View::read(&reply).is_primary, "{myself}");
        }
        assert!(View::read("a h:1@2 myself,master - 0 9 1 connected [5-<-b]").is_primary);
    }
}

//! Whether the other sentinels could be replacing the primary that one sentinel names.
//!
//! A failover needs the votes of a majority, and begins no sooner than `down-after-milliseconds` after
//! a cut. A sentinel pings the others at least that often, and at least once a second. So half a
//! second later it can tell that it is cut off, which is within the margin of a recovery.
//!
//! News of a failover comes with the hello that each sentinel sends every two seconds. So after a
//! partition, an answer to a ping is not enough.

use std::collections::HashMap;

use id_core::{Error, ErrorKind, Result};

use crate::connection::Connection;
use crate::errors::{cannot_see_a_partition, code_of};

const LONGEST_PAUSE_BETWEEN_PINGS_MS: u64 = 2000;
const LONGEST_DELAY_OF_A_PING_MS: u64 = 500;
const OLDEST_HELLO_MS: u64 = 3000;

/// What `SENTINEL SENTINELS` says of one other sentinel.
type Peer = HashMap<String, String>;

/// What one sentinel hears of the others.
#[derive(Default)]
pub(crate) struct Hearing {
    /// Why its word alone cannot be taken.
    pub isolation: Option<Error>,
    /// It is the only one, or has been reset and not met the others since.
    pub knows_no_other: bool,
}

pub(crate) async fn hearing(connection: &Connection, master: &str) -> Result<Hearing> {
    let mut question = redis::cmd("SENTINEL");
    question.arg("SENTINELS").arg(master);
    let peers: Result<Vec<Peer>> = match connection.ask_if_allowed(&question).await {
        Ok(peers) => peers.ok_or_else(|| cannot_see_a_partition("SENTINEL", "SENTINELS")),
        // The next question shows a master that it does not know.
        Err(error) if code_of(&error) == Some("ERR") => Err(error),
        Err(error) => return Err(error),
    };
    Ok(Hearing {
        knows_no_other: peers.as_ref().is_ok_and(Vec::is_empty),
        isolation: peers.map_or_else(Some, |peers| isolation(&peers)),
    })
}

fn isolation(peers: &[Peer]) -> Option<Error> {
    let sentinels = peers.len() + 1;
    let unheard = peers.iter().filter(|peer| !is_heard(peer)).count();
    (unheard > sentinels / 2).then(|| {
        let problem = format!(
            "it does not hear from {unheard} of the {sentinels} sentinels, which could replace the primary"
        );
        Error::new(ErrorKind::Unavailable, problem).with_remedy(
            "check those and the network between them, and only if some are gone for good, have it \
             forget them with SENTINEL RESET. To believe it although IDs may then repeat, add accept_risk=true \
             to the store's URL",
        )
    })
}

fn is_heard(peer: &Peer) -> bool {
    let ms = |field| {
        peer.get(field)
            .and_then(|text| text.parse().ok())
            .unwrap_or(u64::MAX)
    };
    let pause = ms("down-after-milliseconds").min(LONGEST_PAUSE_BETWEEN_PINGS_MS);
    // When a sentinel starts, it dates a reply from each of the others to its first ping.
    let (reply, unanswered_ping) = (ms("last-ok-ping-reply"), ms("last-ping-sent"));
    let has_ever_answered = unanswered_ping == 0 || reply.abs_diff(unanswered_ping) > 10;
    has_ever_answered
        && reply <= pause + LONGEST_DELAY_OF_A_PING_MS
        && ms("last-hello-message") <= OLDEST_HELLO_MS
}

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
use crate::errors::{cannot_see_a_partition, driver_error};

const LONGEST_PAUSE_BETWEEN_PINGS_MS: u64 = 2000;
const LONGEST_DELAY_OF_A_PING_MS: u64 = 500;
const OLDEST_HELLO_MS: u64 = 3000;

/// What `SENTINEL SENTINELS` says of one other sentinel.
type Peer = HashMap<String, String>;

/// Why this sentinel's word alone cannot be taken, if it cannot.
pub(crate) async fn isolation(connection: &Connection, master: &str) -> Result<Option<Error>> {
    let mut question = redis::cmd("SENTINEL");
    question.arg("SENTINELS").arg(master);
    let peers: Vec<Peer> = match connection.ask_if_allowed(&question).await {
        Ok(Some(peers)) => peers,
        Ok(None) => return Ok(Some(cannot_see_a_partition("SENTINEL", "SENTINELS"))),
        // The next question shows a master that it does not know.
        Err(error) if driver_error(&error).is_some_and(|it| it.code() == Some("ERR")) => {
            return Ok(Some(error));
        }
        Err(error) => return Err(error),
    };
    let sentinels = peers.len() + 1;
    let unheard = peers.iter().filter(|peer| !is_heard(peer)).count();
    Ok((unheard > sentinels / 2).then(|| {
        let problem = format!(
            "it does not hear from {unheard} of the {sentinels} sentinels, which could replace the primary"
        );
        Error::new(ErrorKind::Unavailable, problem).with_remedy(
            "check those and the network between them, or have it forget any that are gone for good \
             with SENTINEL RESET. To believe it although IDs may then repeat, add accept_risk=true \
             to the store's URL",
        )
    }))
}

fn is_heard(peer: &Peer) -> bool {
    let ms = |field| {
        peer.get(field)
            .and_then(|text| text.parse().ok())
            .unwrap_or(u64::MAX)
    };
    let pause = ms("down-after-milliseconds").min(LONGEST_PAUSE_BETWEEN_PINGS_MS);
    ms("last-ok-ping-reply") <= pause + LONGEST_DELAY_OF_A_PING_MS
        && ms("last-hello-message") <= OLDEST_HELLO_MS
}

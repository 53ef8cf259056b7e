//! Running `script.lua`: its arguments and its reply.

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use id_core::store::{Get, Record, Reserve, Revision, Swap, Witness};
use id_core::{Error, ErrorKind, Result};
use redis::{Cmd, FromRedisValue, Script, Value};

use crate::connection::Connection;
use crate::errors::{driver_error, from_driver};
use crate::{keys, record};

const SOURCE: &str = include_str!("script.lua");
static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(SOURCE));

/// A server's clock is not believed beyond this, so that no sum of times can overflow.
const LATEST_SECOND: u64 = 1 << 38;

/// Whether it was applied, the mark and the definition as found, the replication ID, the run ID,
/// and the time as seconds and microseconds.
pub(crate) type RawReply = (
    bool,
    Bytes,
    Bytes,
    Option<String>,
    Option<String>,
    Option<(u64, u32)>,
);
type Bytes = Option<Vec<u8>>;

/// One run of the script, on one record.
pub(crate) struct Invocation {
    keys: [String; 2],
    command: Cmd,
}

pub(crate) struct Outcome {
    pub applied: bool,
    /// The record before the script ran.
    pub found: Option<Record>,
    pub witness: Option<Witness>,
}

impl Invocation {
    fn new(prefix: &str, name: &str, operation: &str, witness: bool, arguments: &[String]) -> Self {
        let keys = keys::of(prefix, name);
        let mut command = redis::cmd("EVALSHA");
        command.arg(SCRIPT.get_hash()).arg(keys.len()).arg(&keys);
        command.arg(operation).arg(witness).arg(arguments);
        Self { keys, command }
    }

    pub fn get(prefix: &str, request: &Get) -> Self {
        Self::new(prefix, &request.name, "get", request.witness, &[])
    }

    pub fn reserve(prefix: &str, request: &Reserve) -> Self {
        let last_full = request.limit.checked_sub_unsigned(request.most);
        let arguments = [
            request.revision.get().to_string(),
            request.floor.max(0).to_string(),
            request.most.to_string(),
            request.limit.to_string(),
            or_empty(request.highest_from()),
            or_empty(last_full.filter(|&from| from >= 0)),
        ];
        Self::new(
            prefix,
            &request.name,
            "reserve",
            request.witness,
            &arguments,
        )
    }

    pub fn swap(prefix: &str, request: &Swap) -> Self {
        let replacement = request.replacement.as_ref();
        let arguments = [
            or_empty(request.if_revision.map(Revision::get)),
            or_empty(request.if_mark),
            or_empty(request.keep_mark.then_some(1)),
            or_empty(replacement.map(|record| record.mark)),
            or_empty(replacement.map(record::definition_value)),
        ];
        Self::new(prefix, &request.name, "swap", request.witness, &arguments)
    }

    pub fn first_key(&self) -> &str {
        &self.keys[0]
    }

    pub async fn run(&self, connection: Connection) -> Result<RawReply> {
        loading_if_needed(&connection, || connection.ask(&self.command)).await
    }

    /// Runs it on a cluster's node that is importing the slot, which serves only a command that
    /// comes straight after `ASKING`.
    pub async fn run_asking(&self, connection: Connection) -> Result<RawReply> {
        let mut commands = redis::pipe();
        commands.cmd("ASKING").add_command(self.command.clone());
        let send = || async {
            let mut replies = connection.ask_together(&commands).await?;
            let reply = replies.pop().unwrap_or(Value::Nil).extract_error();
            if reply.is_err() && replies != [Value::Okay] {
                let problem = "the slot is being migrated, and the user may not run ASKING";
                return Err(Error::new(ErrorKind::Unavailable, problem)
                    .with_remedy("wait for the migration to end, or grant +asking"));
            }
            let reply = reply.and_then(|it| Ok(RawReply::from_redis_value(it)?));
            reply.map_err(from_driver)
        };
        loading_if_needed(&connection, send).await
    }

    pub fn read(&self, reply: RawReply) -> Result<Outcome> {
        let (applied, mark, definition, replication_id, run_id, time) = reply;
        let witness = replication_id.zip(time);
        Ok(Outcome {
            applied,
            found: record::read(&self.keys, [mark, definition])?,
            witness: witness.map(|(id, time)| read_witness(&id, run_id, time)),
        })
    }
}

/// `NOSCRIPT` says that nothing was run, so it is safe to send the command again after it.
async fn loading_if_needed<F>(connection: &Connection, send: impl Fn() -> F) -> Result<RawReply>
where
    F: Future<Output = Result<RawReply>>,
{
    match send().await {
        Err(error) if driver_error(&error).is_some_and(|it| it.code() == Some("NOSCRIPT")) => {
            let _: String = connection
                .ask(redis::cmd("SCRIPT").arg("LOAD").arg(SOURCE))
                .await?;
            send().await
        }
        reply => reply,
    }
}

/// The replication ID alone misses a loss: a cluster's replica reads it back from its snapshot, and
/// can then be promoted without getting a new one. The run ID is new at every start.
fn read_witness(replication_id: &str, run_id: Option<String>, time: (u64, u32)) -> Witness {
    let (seconds, micros) = time;
    let since_epoch =
        Duration::from_secs(seconds.min(LATEST_SECOND)) + Duration::from_micros(micros.into());
    let witness = Witness::new(replication_id, UNIX_EPOCH + since_epoch);
    match run_id {
        Some(run_id) => witness.with_long_incarnation(format!("{replication_id}/{run_id}")),
        None => witness,
    }
}

/// The script takes an empty argument for none.
fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

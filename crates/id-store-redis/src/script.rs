//! Running `script.lua` on a batch of requests, and reading its reply.

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use id_core::store::{Record, Witness};
use id_core::{Error, ErrorKind, Result};
use redis::{Cmd, FromRedisValue, Script, Value};

use crate::connection::Connection;
use crate::errors::{code_of, from_driver};
use crate::record;
use crate::request::{Operation, Outcome, Request};

const SOURCE: &str = include_str!("script.lua");
static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(SOURCE));

/// A server's clock is not believed beyond this, so that no sum of times can overflow.
const LATEST_SECOND: u64 = 1 << 38;

/// The codes of errors that come before the script has served any request, and that some of its
/// requests might not meet alone.
const REJECTIONS: [&str; 6] = ["ASK", "CROSSSLOT", "MOVED", "NOINFO", "NOPERM", "TRYAGAIN"];

pub(crate) enum Answer {
    /// For each request in turn, its outcome or its own error.
    Ran(Vec<Result<Outcome>>),
    /// Nothing was written, so the requests may be sent again.
    Rejected(Error),
}

/// How a script reaches its keys.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    Direct,
    /// A cluster's node that is importing the slot serves only a command straight after `ASKING`.
    Asking,
}

/// After an error, any of the requests may have been applied.
pub(crate) async fn run(
    connection: &Connection,
    requests: &[&Request],
    route: Route,
) -> Result<Answer> {
    let command = command_for(requests);
    let mut reply = send(connection, &command, route).await;
    // This too says that nothing was run.
    if reply.as_ref().err().and_then(code_of) == Some("NOSCRIPT") {
        // Boxed, because loading is rare and its future is large.
        reply = Box::pin(load_and_send(connection, &command, route)).await;
    }
    match reply {
        Ok(reply) => read_reply(requests, reply).map(Answer::Ran),
        Err(error) if code_of(&error).is_some_and(|code| REJECTIONS.contains(&code)) => {
            Ok(Answer::Rejected(error))
        }
        Err(error) => Err(error),
    }
}

fn command_for(requests: &[&Request]) -> Cmd {
    let mut command = Cmd::with_capacity(4 + 9 * requests.len(), 64 + 160 * requests.len());
    command.arg("EVALSHA").arg(SCRIPT.get_hash());
    command.arg(2 * requests.len());
    for request in requests {
        command.arg(&request.keys);
    }
    command.arg(requests.iter().any(|request| request.needs_witness()));
    let mut previous = None;
    for &request in requests {
        request.write_arguments(&mut command, previous.replace(request));
    }
    command
}

async fn send(connection: &Connection, command: &Cmd, route: Route) -> Result<Value> {
    let reply = match route {
        Route::Direct => connection.ask_for_value(command).await?,
        Route::Asking => Box::pin(send_asking(connection, command)).await?,
    };
    match reply {
        Value::ServerError(error) => Err(from_driver(error.into())),
        reply => Ok(reply),
    }
}

async fn send_asking(connection: &Connection, command: &Cmd) -> Result<Value> {
    let mut commands = redis::pipe();
    commands.cmd("ASKING").add_command(command.clone());
    let mut replies = connection.ask_together(&commands).await?;
    let reply = replies.pop().unwrap_or(Value::Nil);
    if matches!(reply, Value::ServerError(_)) && replies != [Value::Okay] {
        let problem = "the slot is being migrated, and the user may not run ASKING";
        return Err(Error::new(ErrorKind::Unavailable, problem)
            .with_remedy("wait for the migration to end, or grant +asking"));
    }
    Ok(reply)
}

async fn load_and_send(connection: &Connection, command: &Cmd, route: Route) -> Result<Value> {
    let mut load = redis::cmd("SCRIPT");
    let _hash: String = connection.ask(load.arg("LOAD").arg(SOURCE)).await?;
    send(connection, command, route).await
}

fn read_reply(requests: &[&Request], reply: Value) -> Result<Vec<Result<Outcome>>> {
    let mut values = match reply {
        Value::Array(values) if values.len() == requests.len() + 3 => values,
        _ => {
            let error = Error::new(ErrorKind::Unavailable, "its script's reply is malformed");
            return Err(error.with_remedy("check the server and the URL"));
        }
    };
    let last_three = Value::Array(values.split_off(requests.len()));
    let (replication_id, run_id, time): (Option<String>, _, _) = read_value(last_three)?;
    let witness = replication_id.zip(time);
    let witness = witness.map(|(id, time)| read_witness(&id, run_id, time));

    let read_outcome = |(request, value): (&&Request, Value)| {
        let (applied, found) = read_record(request, value)?;
        let witness = (witness.as_ref().filter(|_| request.needs_witness())).cloned();
        Ok(Outcome {
            applied,
            found,
            witness,
        })
    };
    Ok(requests.iter().zip(values).map(read_outcome).collect())
}

/// Whether the request was applied, and the record that it found.
fn read_record(request: &Request, value: Value) -> Result<(bool, Option<Record>)> {
    if let (Operation::Reserve(reserve), Value::BulkString(_)) = (&request.operation, &value) {
        return Ok((
            true,
            Some(Record::new(read_value(value)?, "", reserve.revision)),
        ));
    }
    let (applied, mark, definition) = read_value(value)?;
    Ok((applied, record::read(&request.keys, [mark, definition])?))
}

fn read_value<T: FromRedisValue>(value: Value) -> Result<T> {
    let value = value.extract_error().map_err(from_driver)?;
    T::from_redis_value(value).map_err(|error| from_driver(error.into()))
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

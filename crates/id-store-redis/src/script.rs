//! The arguments and the reply of `script.lua`.

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use id_core::store::{Get, Record, Reserve, Revision, Swap, Witness};
use id_core::{ErrorKind, Result};
use redis::Script;

use crate::connection::Connection;
use crate::keys;
use crate::target::Target;

const FORMAT: u32 = 1;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("script.lua")));

pub(crate) type Raw = (bool, Bytes, Bytes, Option<String>, Option<(u64, u32)>);
type Bytes = Option<Vec<u8>>;

pub(crate) struct Call<'a> {
    operation: &'static str,
    name: &'a str,
    witness: bool,
    arguments: Vec<String>,
}

pub(crate) struct Outcome {
    pub applied: bool,
    pub found: Option<Record>,
    pub witness: Option<Witness>,
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

impl<'a> Call<'a> {
    pub fn get(request: &'a Get) -> Self {
        Self {
            operation: "get",
            name: &request.name,
            witness: request.witness,
            arguments: Vec::new(),
        }
    }

    pub fn reserve(request: &'a Reserve) -> Self {
        let last_full = request.limit.checked_sub_unsigned(request.most);
        Self {
            operation: "reserve",
            name: &request.name,
            witness: request.witness,
            arguments: vec![
                request.revision.get().to_string(),
                request.floor.max(0).to_string(),
                request.most.to_string(),
                request.limit.to_string(),
                text(request.highest_from()),
                text(last_full.filter(|&from| from >= 0)),
            ],
        }
    }

    pub fn swap(request: &'a Swap) -> Self {
        let new = request.replacement.as_ref();
        Self {
            operation: "swap",
            name: &request.name,
            witness: request.witness,
            arguments: vec![
                text(request.if_revision.map(Revision::get)),
                text(request.if_mark),
                text(request.keep_mark.then_some(1)),
                text(new.map(|it| it.mark)),
                text(new.map(|it| format!("{FORMAT} {} {}", it.revision.get(), it.definition))),
            ],
        }
    }

    pub async fn invoke(&self, connection: Connection, target: &Target) -> Result<Raw> {
        let mut script = SCRIPT.key(&keys::of(&target.prefix, self.name));
        script
            .arg(self.operation)
            .arg(self.witness)
            .arg(&self.arguments);
        let reply = match connection {
            Connection::Server(mut server, _) => script.invoke_async(&mut server).await,
            Connection::Cluster(mut cluster) => script.invoke_async(&mut cluster).await,
        };
        reply.map_err(|error| target.failed(error))
    }

    pub fn read(&self, raw: Raw, target: &Target) -> Result<Outcome> {
        let (applied, mark, definition, incarnation, time) = raw;
        let found = match (mark, definition) {
            (None, None) => None,
            (mark, definition) => Some(self.record(
                &mark.unwrap_or_default(),
                &definition.unwrap_or_default(),
                target,
            )?),
        };
        let witness = incarnation
            .zip(time)
            .map(|(incarnation, (seconds, micros))| {
                let since = Duration::from_secs(seconds.min(1 << 38))
                    + Duration::from_micros(micros.into());
                Witness::new(incarnation, UNIX_EPOCH + since)
            });
        Ok(Outcome {
            applied,
            found,
            witness,
        })
    }

    fn record(&self, mark: &[u8], stored: &[u8], target: &Target) -> Result<Record> {
        let (mark, stored) = (
            String::from_utf8_lossy(mark),
            String::from_utf8_lossy(stored),
        );
        let mut fields = stored.splitn(3, ' ');
        let format = fields.next().and_then(exact);
        if let Some(newer) = format.filter(|&format| format > FORMAT.into()) {
            let problem = format!(
                "the record has format {newer}, and this program knows only {FORMAT}; upgrade it"
            );
            return Err(target.error(ErrorKind::NewerFormat, problem));
        }
        match (
            format,
            exact(&mark),
            fields.next().and_then(exact),
            fields.next(),
        ) {
            (Some(1), Some(mark @ 0..), Some(revision), Some(definition)) => {
                Ok(Record::new(mark, definition, Revision::new(revision)))
            }
            _ => {
                let [mark, definition] = keys::of(&target.prefix, self.name);
                Err(target.damaged(format!(
                    "key {mark:?} or {definition:?} is missing or damaged; repair it, or delete \
                     both and create the counter again past every ID it gave out"
                )))
            }
        }
    }
}

/// Only the plain spelling, which is the one that the script compares.
fn exact(text: &str) -> Option<i64> {
    text.parse().ok().filter(|it: &i64| it.to_string() == text)
}

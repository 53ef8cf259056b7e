//! One request on one record, as `script.lua` takes it. Pure.

use id_core::store::{Get, Record, Reserve, Revision, Swap, Witness};
use redis::{Cmd, ToRedisArgs};

use crate::{keys, record};

pub(crate) struct Request {
    pub keys: [String; 2],
    pub operation: Operation,
}

pub(crate) enum Operation {
    Get(Get),
    Reserve(Reserve),
    Swap(Swap),
    /// Fails if creating this record, which must be absent, and reserving from it would.
    CheckCreation(Get),
}

pub(crate) struct Outcome {
    pub applied: bool,
    /// The record before the request. A reservation that was applied leaves out its definition.
    pub found: Option<Record>,
    pub witness: Option<Witness>,
}

impl Request {
    pub fn new(prefix: &str, operation: Operation) -> Self {
        let name = match &operation {
            Operation::Get(get) | Operation::CheckCreation(get) => &get.name,
            Operation::Reserve(reserve) => &reserve.name,
            Operation::Swap(swap) => &swap.name,
        };
        let keys = keys::of(prefix, name);
        Self { keys, operation }
    }

    pub fn slot(&self) -> u16 {
        keys::slot_of(&self.keys[0])
    }

    pub fn needs_witness(&self) -> bool {
        match &self.operation {
            Operation::Get(get) | Operation::CheckCreation(get) => get.witness,
            Operation::Reserve(reserve) => reserve.witness,
            Operation::Swap(swap) => swap.witness,
        }
    }

    /// Adds the revision, the operation and five arguments, or `same` if they are those of `previous`.
    pub fn write_arguments(&self, command: &mut Cmd, previous: Option<&Self>) {
        let rule = |reserve: &Reserve| (reserve.floor, reserve.least, reserve.most, reserve.limit);
        match &self.operation {
            Operation::Get(_) => {
                command.arg("").arg("get").arg(&[""; 5]);
            }
            Operation::CheckCreation(_) => {
                command.arg("").arg("check").arg(&[""; 5]);
            }
            Operation::Reserve(reserve) => {
                command.arg(reserve.revision.get());
                if let Some(Operation::Reserve(previous)) =
                    previous.map(|request| &request.operation)
                    && rule(previous) == rule(reserve)
                {
                    command.arg("same");
                    return;
                }
                command.arg("reserve");
                command.arg(reserve.floor.max(0));
                command.arg(reserve.most).arg(reserve.limit);
                write_or_empty(command, reserve.highest_from());
                let last_full = reserve.limit.checked_sub_unsigned(reserve.most);
                write_or_empty(command, last_full.filter(|&from| from >= 0));
            }
            Operation::Swap(swap) => {
                let replacement = swap.replacement.as_ref();
                write_or_empty(command, swap.if_revision.map(Revision::get));
                command.arg("swap");
                write_or_empty(command, swap.if_mark);
                command.arg(swap.keep_mark);
                write_or_empty(command, replacement.map(|record| record.mark));
                write_or_empty(command, replacement.map(record::definition_value));
                command.arg("");
            }
        }
    }
}

/// The script takes an empty argument for none.
fn write_or_empty(command: &mut Cmd, value: Option<impl ToRedisArgs>) {
    match value {
        Some(value) => command.arg(value),
        None => command.arg(""),
    };
}

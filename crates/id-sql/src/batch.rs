//! Requests that share a transaction, and what each learns from it. Pure.

use std::time::Duration;

use id_core::Result;
use id_core::store::{Get, Record, Reserve, Reserved, ServerRun, Swap, Witness};

/// A request about one record.
pub(crate) enum Request {
    Get(Get),
    Reserve(Reserve),
    Swap(Swap),
}

/// The answer to the request of the same name.
pub(crate) enum Answer {
    Get(Option<Record>),
    Reserve(Reserved),
    Swap(bool),
}

/// What a request does to its row, and so which privileges it needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Read,
    Reserve,
    Create,
    Replace,
    Delete,
}

impl Request {
    pub fn name(&self) -> &str {
        match self {
            Self::Get(get) => &get.name,
            Self::Reserve(reserve) => &reserve.name,
            Self::Swap(swap) => &swap.name,
        }
    }

    pub fn wants_witness(&self) -> bool {
        match self {
            Self::Get(get) => get.witness,
            Self::Reserve(reserve) => reserve.witness,
            Self::Swap(swap) => swap.witness,
        }
    }

    /// False also for a request that changes nothing, whatever is stored.
    pub fn may_write(&self) -> bool {
        match self {
            Self::Get(_) => false,
            Self::Reserve(reserve) => reserve
                .highest_from()
                .is_some_and(|highest| reserve.floor <= highest),
            Self::Swap(swap) => swap.if_revision.is_some() || swap.replacement.is_some(),
        }
    }

    pub fn is_creation(&self) -> bool {
        matches!(self, Self::Swap(swap) if swap.if_revision.is_none() && swap.replacement.is_some())
    }

    pub fn operation(&self) -> Operation {
        match self {
            _ if self.is_creation() => Operation::Create,
            Self::Reserve(_) if self.may_write() => Operation::Reserve,
            Self::Swap(swap) if swap.replacement.is_some() => Operation::Replace,
            Self::Swap(_) if self.may_write() => Operation::Delete,
            _ => Operation::Read,
        }
    }
}

/// What one transaction does. Each entry has the index of its request.
///
/// No record is written twice, and creations have a batch to themselves.
#[derive(Default)]
pub(crate) struct Batch<'a> {
    pub len: usize,
    pub reads: Vec<(usize, &'a str)>,
    pub reserves: Vec<(usize, &'a Reserve)>,
    /// Replacements and deletions.
    pub swaps: Vec<(usize, &'a Swap)>,
    /// Sorted by name, so that two batches cannot wait for each other.
    pub creations: Vec<(usize, &'a str, &'a Record)>,
    pub wants_witness: bool,
    /// Whether to wait for a locked row. Only a batch of one does, since it holds no other lock.
    pub waits_for_locks: bool,
    /// The longest wait for any lock.
    pub lock_timeout: Duration,
}

impl<'a> Batch<'a> {
    /// Adds a request. With `explain`, a write also reads its row, to learn why if it is not applied.
    pub fn push(&mut self, request: &'a Request, explain: bool) {
        let index = self.len;
        self.len += 1;
        self.wants_witness |= request.wants_witness();
        if explain || !request.may_write() {
            self.reads.push((index, request.name()));
        }
        match request {
            _ if !request.may_write() => {}
            Request::Swap(Swap {
                name,
                if_revision: None,
                replacement: Some(record),
                ..
            }) => {
                let place = self
                    .creations
                    .partition_point(|&(_, other, _)| other < name.as_str());
                self.creations.insert(place, (index, name, record));
            }
            Request::Swap(swap) => self.swaps.push((index, swap)),
            Request::Reserve(reserve) => self.reserves.push((index, reserve)),
            Request::Get(_) => {}
        }
    }

    pub fn writes(&self) -> bool {
        !(self.reserves.is_empty() && self.swaps.is_empty() && self.creations.is_empty())
    }

    /// What an empty table gives: each read finds nothing, and no write is applied.
    pub fn nothing_found(&self) -> Vec<Effect> {
        let mut effects = vec![Effect::Unexplained; self.len];
        for &(index, _) in &self.reads {
            effects[index] = Effect::Read(Ok(None));
        }
        effects
    }
}

/// What a committed batch did.
pub(crate) struct Committed {
    /// One for each request.
    pub effects: Vec<Effect>,
    pub witness: Option<Witness>,
    /// Only a colocated store reads it.
    pub run: Option<ServerRun>,
}

#[derive(Clone)]
pub(crate) enum Effect {
    /// The mark went from `found` to `to`.
    Granted {
        found: i64,
        to: i64,
    },
    Swapped,
    /// Nothing was written, and this is the row.
    Read(Result<Option<Record>>),
    /// Nothing was written, and the row was not read.
    Unexplained,
    /// Certainly nothing was written, because another client changed the row first.
    LostRace,
}

pub(crate) enum Verdict {
    Answered(Result<Answer>),
    /// Send it again, and read its row too.
    Unexplained,
    /// The row is as the request expects, so someone else must have had it locked.
    Locked,
    /// Send it again soon.
    LostRace,
}

pub(crate) fn verdict(request: &Request, effect: Effect) -> Verdict {
    let answer = match (request, effect) {
        (Request::Reserve(reserve), Effect::Granted { found, to }) => {
            Answer::Reserve(Reserved::granted(found, found.max(reserve.floor), to))
        }
        (_, Effect::LostRace) => return Verdict::LostRace,
        (Request::Swap(_), Effect::Swapped) => Answer::Swap(true),
        // A creation skips no locked row, so its name was taken.
        (Request::Swap(_), _) if request.is_creation() => Answer::Swap(false),
        // A damaged or newer row is not what a swap expects.
        (Request::Swap(_), Effect::Read(Err(_))) => Answer::Swap(false),
        (_, Effect::Read(Err(error))) => return Verdict::Answered(Err(error)),
        (Request::Get(_), Effect::Read(Ok(record))) => Answer::Get(record),
        (Request::Reserve(reserve), Effect::Read(Ok(record))) => {
            match reserve.decide(record.as_ref()) {
                Reserved::Granted { .. } => return Verdict::Locked,
                refusal => Answer::Reserve(refusal),
            }
        }
        (Request::Swap(swap), Effect::Read(Ok(record))) => {
            let matches = swap.matches(record.as_ref());
            if matches && request.may_write() {
                return Verdict::Locked;
            }
            Answer::Swap(matches)
        }
        (_, Effect::Unexplained | Effect::Granted { .. } | Effect::Swapped) => {
            return Verdict::Unexplained;
        }
    };
    Verdict::Answered(Ok(answer))
}

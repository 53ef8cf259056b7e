//! Counting the sentinels' answers to one round of questions. Pure.

use id_core::store::Finding;
use id_core::{Error, ErrorKind, Result};

use crate::peers::Hearing;
use crate::target::Address;

/// With fewer sentinels, a majority would be lost with any one of them.
pub(crate) const FEWEST_FOR_A_MAJORITY: usize = 3;

/// One sentinel's answer.
pub(crate) struct Vote {
    /// The sentinel's name in the URL.
    pub sentinel: Address,
    /// Its own ID, which is the same under any name. `None` if the user may not ask for it.
    pub id: Option<String>,
    pub primary: Address,
    pub hearing: Hearing,
}

pub(crate) struct Tally {
    listed: usize,
    /// At most one from each sentinel.
    votes: Vec<Vote>,
    /// Each further name under which a sentinel answered, with its first.
    aliases: Vec<[Address; 2]>,
    failures: Vec<Error>,
}

impl Tally {
    pub fn new(listed: usize) -> Self {
        Self {
            listed,
            votes: Vec::new(),
            aliases: Vec::new(),
            failures: Vec::new(),
        }
    }

    pub fn add(&mut self, answer: Result<Vote>) {
        let vote = match answer {
            Ok(vote) => vote,
            Err(failure) => return self.failures.push(failure),
        };
        let is_same_sentinel = |earlier: &&Vote| vote.id.is_some() && earlier.id == vote.id;
        match self.votes.iter().find(is_same_sentinel) {
            Some(earlier) => self.aliases.push([earlier.sentinel.clone(), vote.sentinel]),
            None => self.votes.push(vote),
        }
    }

    /// A name that has not answered counts as a sentinel of its own, so this is never too few.
    fn sentinels(&self) -> usize {
        self.listed - self.aliases.len()
    }

    fn majority(&self) -> usize {
        self.sentinels() / 2 + 1
    }

    /// Why the word of too few sentinels cannot be taken.
    fn isolation(&self) -> Option<Error> {
        self.votes_of_too_few().find_map(|vote| {
            let error = vote.hearing.isolation.clone()?;
            Some(error.with_context(format!("sentinel {}", vote.sentinel)))
        })
    }

    fn votes_of_too_few(&self) -> impl Iterator<Item = &Vote> {
        (self.votes.iter()).filter(|_| self.sentinels() < FEWEST_FOR_A_MAJORITY)
    }

    pub fn named_by_majority(&self) -> Option<&Address> {
        if self.isolation().is_some() {
            return None;
        }
        let named = || self.votes.iter().map(|vote| &vote.primary);
        named()
            .find(|&primary| named().filter(|&other| other == primary).count() >= self.majority())
    }

    pub fn no_majority(&self) -> Error {
        if let Some(isolation) = self.isolation() {
            return isolation;
        }
        if self.votes.is_empty()
            && let Some(failure) = self
                .failures
                .iter()
                .min_by_key(|error| error.is_retryable())
        {
            return failure.clone();
        }
        let sentinels = self.sentinels();
        let majority = self.majority();
        let refusals = self.failures.iter().filter(|error| !error.is_retryable());
        let kind = if sentinels - refusals.count() < majority {
            ErrorKind::Refused
        } else {
            ErrorKind::Unavailable
        };
        let mut answers = Vec::new();
        answers.extend((self.votes.iter()).map(|vote| format!("one names {}", vote.primary)));
        answers.extend(self.aliases.iter().map(same_sentinel));
        answers.extend(self.failures.iter().map(|error| error.problem().into()));
        let problem = format!(
            "{majority} of its {sentinels} sentinels must name the same primary, but {}",
            answers.join(", and ")
        );
        Error::new(kind, problem).with_remedy(
            "check the sentinels, and list in the URL only those that exist. To believe any one of \
             them although IDs may then repeat, add accept_risk=true to the store's URL",
        )
    }

    pub fn risks(&self) -> Vec<Finding> {
        let listed_twice = |names| {
            Finding::new(
                format!("{}, which counts once", same_sentinel(names)),
                "list three or more sentinels that each have their own `sentinel myid`, once each",
            )
        };
        let mut risks: Vec<Finding> = self.aliases.iter().map(listed_twice).collect();
        if (self.votes_of_too_few()).any(|vote| vote.hearing.knows_no_other) {
            risks.push(Finding::new(
                "its URL lists fewer than three sentinels, and one of them knows no other. If there \
                 are others, it cannot notice a network partition, in which IDs can repeat",
                "run three or more, and list them all in every client's URL",
            ));
        }
        if self.listed > 1 && self.votes.iter().any(|vote| vote.id.is_none()) {
            risks.push(Finding::new(
                "it was not checked whether a sentinel is listed under two names, because the user \
                 may not run SENTINEL MYID",
                "grant +sentinel|myid on each sentinel",
            ));
        }
        risks
    }
}

fn same_sentinel([first, second]: &[Address; 2]) -> String {
    format!("{first} and {second} are the same sentinel")
}

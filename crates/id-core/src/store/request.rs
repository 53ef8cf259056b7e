//! What a store is asked, with the pure rule for each answer.

use super::{Record, Reserved, Revision};

/// A request to read one record.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Get {
    /// The record's name.
    pub name: String,
    /// Whether the reply must carry a [`Witness`](super::Witness).
    pub witness: bool,
}

impl Get {
    /// Reads `name`, without a witness.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            witness: false,
        }
    }

    /// Asks for a witness, or not.
    #[must_use]
    pub fn witness(self, witness: bool) -> Self {
        Self { witness, ..self }
    }
}

/// A request to raise a mark and own the span.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reserve {
    /// The record's name.
    pub name: String,
    /// The revision that the record must have.
    pub revision: Revision,
    /// The span starts no lower than this.
    pub floor: i64,
    /// The shortest span that is of use.
    pub least: u64,
    /// The longest span wanted.
    pub most: u64,
    /// The span ends no higher than this.
    pub limit: i64,
    /// Whether the reply must carry a [`Witness`](super::Witness).
    pub witness: bool,
}

impl Reserve {
    /// Asks for `least` to `most`, with no floor, limit or witness.
    pub fn new(name: impl Into<String>, revision: Revision, least: u64, most: u64) -> Self {
        Self {
            name: name.into(),
            revision,
            floor: 0,
            least,
            most,
            limit: i64::MAX,
            witness: false,
        }
    }

    /// Sets the floor.
    #[must_use]
    pub fn floor(self, floor: i64) -> Self {
        Self { floor, ..self }
    }

    /// Sets the limit.
    #[must_use]
    pub fn limit(self, limit: i64) -> Self {
        Self { limit, ..self }
    }

    /// Asks for a witness, or not.
    #[must_use]
    pub fn witness(self, witness: bool) -> Self {
        Self { witness, ..self }
    }

    /// The rule: if the revision is the caller's, `from = max(mark, floor)` and
    /// `to = min(from + most, limit)`. If `to - from >= least`, the mark is to become `to`.
    pub fn decide(&self, record: Option<&Record>) -> Reserved {
        let Some(record) = record else {
            return Reserved::Missing;
        };
        let found = record.mark;
        if record.revision != self.revision {
            return Reserved::stale(found);
        }
        let from = found.max(self.floor);
        if self.highest_from().is_none_or(|highest| from > highest) {
            return Reserved::short(found);
        }
        let to = from.saturating_add_unsigned(self.most).min(self.limit);
        Reserved::granted(found, from, to)
    }

    /// The highest `from` that can be granted, if any can. With it, a store can apply the rule on
    /// its server by comparison alone, where a sum might overflow or round.
    pub fn highest_from(&self) -> Option<i64> {
        let highest = self.limit.checked_sub_unsigned(self.least)?;
        (highest >= 0 && self.least <= self.most).then_some(highest)
    }
}

/// A request to create, replace or delete a record, if it is as expected.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Swap {
    /// The record's name.
    pub name: String,
    /// The revision that the record must have. `None`: it must be absent.
    pub if_revision: Option<Revision>,
    /// The mark that the record must have. `None`: any.
    pub if_mark: Option<i64>,
    /// What to store. `None` deletes the record.
    pub replacement: Option<Record>,
    /// Whether an existing record's mark stays, in place of the replacement's.
    pub keep_mark: bool,
    /// Whether the reply must carry a [`Witness`](super::Witness).
    pub witness: bool,
}

impl Swap {
    fn new(name: String, if_revision: Option<Revision>, replacement: Option<Record>) -> Self {
        Self {
            name,
            if_revision,
            if_mark: None,
            replacement,
            keep_mark: false,
            witness: false,
        }
    }

    /// Stores `record` if `name` is absent.
    pub fn create(name: impl Into<String>, record: Record) -> Self {
        Self::new(name.into(), None, Some(record))
    }

    /// Stores `record` if `name` is at `revision`.
    pub fn replace(name: impl Into<String>, revision: Revision, record: Record) -> Self {
        Self::new(name.into(), Some(revision), Some(record))
    }

    /// Deletes `name` if it is at `revision`.
    pub fn delete(name: impl Into<String>, revision: Revision) -> Self {
        Self::new(name.into(), Some(revision), None)
    }

    /// Also requires an existing record to have this mark.
    #[must_use]
    pub fn if_mark(mut self, mark: i64) -> Self {
        self.if_mark = Some(mark);
        self
    }

    /// Keeps an existing record's mark.
    #[must_use]
    pub fn keep_mark(mut self) -> Self {
        self.keep_mark = true;
        self
    }

    /// Asks for a witness, or not.
    #[must_use]
    pub fn witness(self, witness: bool) -> Self {
        Self { witness, ..self }
    }

    /// Whether `current` is as expected.
    pub fn matches(&self, current: Option<&Record>) -> bool {
        current.map(|record| record.revision) == self.if_revision
            && current.is_none_or(|record| self.if_mark.is_none_or(|mark| mark == record.mark))
    }

    /// What takes the place of `current` if it [`matches`](Self::matches).
    pub fn result(&self, current: Option<&Record>) -> Option<Record> {
        let mut record = self.replacement.clone()?;
        if let Some(current) = current.filter(|_| self.keep_mark) {
            record.mark = current.mark;
        }
        Some(record)
    }
}

/// A request for one page of names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct List {
    /// Plain text, never a pattern. Empty lists everything.
    pub prefix: String,
    /// The previous page's [`next`](super::Page::next), or `None` for the first page.
    pub cursor: Option<String>,
}

impl List {
    /// Asks for the page at `cursor`.
    pub fn new(prefix: impl Into<String>, cursor: Option<String>) -> Self {
        Self {
            prefix: prefix.into(),
            cursor,
        }
    }
}

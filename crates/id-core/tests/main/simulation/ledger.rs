//! Every ID that a run handed out, and what was wrong with them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Report>>);

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    /// The first and last ID of each draw.
    spans: BTreeMap<i64, i64>,
    pub draws: u64,
    pub errors: u64,
    pub duplicate: Option<String>,
    /// The first failure of any other kind.
    pub problem: Option<String>,
}

impl Ledger {
    pub fn issued(&self, first: i64, last: i64) {
        let mut report = self.0.lock().unwrap();
        let nearest = report.spans.range(..=last).next_back();
        if let Some((from, to)) = nearest.filter(|&(_, &to)| to >= first) {
            let overlap = format!("{first}..={last} overlaps {from}..={to}");
            report.duplicate.get_or_insert(overlap);
        }
        report.spans.insert(first, last);
        report.draws += 1;
    }

    /// Notes an insert into a database that checks its keys itself.
    pub fn inserted(&self, outcome: Result<bool, i64>) {
        let mut report = self.0.lock().unwrap();
        report.draws += 1;
        if let Err(key) = outcome {
            report
                .duplicate
                .get_or_insert(format!("the key {key} is taken"));
        }
    }

    pub fn refused(&self) {
        self.0.lock().unwrap().errors += 1;
    }

    pub fn problem(&self, problem: String) {
        self.0.lock().unwrap().problem.get_or_insert(problem);
    }

    pub fn report(&self) -> Report {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

//! What each request does inside a transaction.

use std::path::PathBuf;
use std::time::SystemTime;

use id_core::store::{
    Finding, GROUP_SEPARATOR, Get, List, Page, Record, Reply, Reserve, Reserved, Revision, Swap,
    Witness,
};
use rusqlite::Connection;

use crate::database::Access;
use crate::failure::Failure;
use crate::{audit, schema};

pub(crate) trait Operation: Send + 'static {
    type Output: Send;

    fn access(&self) -> Access;

    /// The record that it reads or writes, if it has one. A batch is sorted by this, so that the
    /// requests for one record keep their order.
    fn name(&self) -> &str {
        ""
    }

    /// `sql` is `None` if the file has no tables of ours, and so no records. After a rollback, this
    /// is called again in another transaction.
    fn run(&self, sql: Option<&Connection>) -> Result<Self::Output, Failure>;
}

impl Operation for Get {
    type Output = Reply<Option<Record>>;

    fn access(&self) -> Access {
        Access::Read
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn run(&self, sql: Option<&Connection>) -> Result<Self::Output, Failure> {
        let record = match sql {
            Some(sql) => schema::get(sql, &self.name)?,
            None => None,
        };
        Ok(reply(record, self.witness))
    }
}

impl Operation for Swap {
    type Output = Reply<bool>;

    fn access(&self) -> Access {
        if self.matches(None) && self.replacement.is_some() {
            Access::Create
        } else {
            Access::Write
        }
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn run(&self, sql: Option<&Connection>) -> Result<Self::Output, Failure> {
        let Some(sql) = sql else {
            // A creation would have added the tables, so this swap has nothing to write.
            return Ok(reply(self.matches(None), self.witness));
        };
        let current = schema::get(sql, &self.name)?;
        let matches = self.matches(current.as_ref());
        if matches {
            schema::put(sql, &self.name, self.result(current.as_ref()))?;
        }
        Ok(reply(matches, self.witness))
    }
}

impl Operation for Reserve {
    type Output = Reply<Reserved>;

    fn access(&self) -> Access {
        Access::Write
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn run(&self, sql: Option<&Connection>) -> Result<Self::Output, Failure> {
        let Some(sql) = sql else {
            return Ok(reply(Reserved::Missing, self.witness));
        };
        let outcome = self.decide(schema::get(sql, &self.name)?.as_ref());
        if let Reserved::Granted { to, .. } = outcome {
            schema::set_mark(sql, &self.name, to)?;
        }
        Ok(reply(outcome, self.witness))
    }
}

impl Operation for List {
    type Output = Page;

    fn access(&self) -> Access {
        Access::Read
    }

    fn run(&self, sql: Option<&Connection>) -> Result<Page, Failure> {
        match sql {
            Some(sql) => schema::list(sql, self),
            None => Ok(Page::new(Vec::new(), None)),
        }
    }
}

/// Makes the writes of a creation and a reservation, and deletes the record before the commit. Only
/// a write shows that the file is read-only or that the disk is full.
pub(crate) struct CheckCreation;

impl Operation for CheckCreation {
    type Output = ();

    fn access(&self) -> Access {
        Access::Create
    }

    fn run(&self, sql: Option<&Connection>) -> Result<(), Failure> {
        // Users' names never hold this.
        let name = GROUP_SEPARATOR.to_string();
        let revision = Revision::new(0);
        Swap::create(&name, Record::new(0, "", revision)).run(sql)?;
        Reserve::new(&name, revision, 1, 1).run(sql)?;
        Swap::delete(&name, revision).run(sql).map(drop)
    }
}

/// The audit of the file at this path. It needs no table, but asking the file system can block.
pub(crate) struct Audit(pub PathBuf);

impl Operation for Audit {
    type Output = Vec<Finding>;

    fn access(&self) -> Access {
        Access::Read
    }

    fn run(&self, _: Option<&Connection>) -> Result<Vec<Finding>, Failure> {
        Ok(audit::findings(&self.0))
    }
}

/// SQLite is trusted not to lose a commit, so its incarnation is a constant.
fn reply<T>(value: T, witness: bool) -> Reply<T> {
    let witness = witness.then(|| Witness::new("sqlite", SystemTime::now()));
    Reply::new(value, witness)
}

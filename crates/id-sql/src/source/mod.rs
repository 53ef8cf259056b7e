//! A counter of another application's, as a source of IDs.

pub(crate) mod columns;
pub(crate) mod errors;
pub(crate) mod location;

use std::fmt;
use std::ops::RangeInclusive;

use futures_util::future::BoxFuture;
use id_core::external::{Inspection, Take, Taken};
use id_core::store::async_trait;
use id_core::{Error, ErrorKind, ExternalSource, Result};
use tokio::time::Instant;

use self::columns::{Column, RowValue, TableCounter};
use self::location::{Counter, Location};
use crate::dialect::Sql;
use crate::fault::Fault;
use crate::session::Session;
use crate::store::SqlStore;

/// Another application's sequence or counter table, to give to
/// [`ExternalIds::open`](id_core::ExternalIds::open). A store's `column`, `sequence` and `table`
/// make one.
///
/// Names are exact, as the catalog has them: no quotes, and on PostgreSQL usually in lower case.
/// Nothing is checked until it is opened. It needs no table of the store's own.
#[derive(Clone)]
pub struct Source {
    store: SqlStore,
    name: String,
    at: Location,
    /// Whether `row` was called on something other than a table.
    has_stray_row: bool,
}

impl SqlStore {
    /// The sequence behind a `serial` or identity column, which is also the key column.
    /// PostgreSQL only.
    pub fn column(&self, table: impl Into<String>, column: impl Into<String>) -> Source {
        let column = Column::new(table, column);
        Source::new(self.clone(), Counter::Column(column.clone()), vec![column])
    }

    /// A sequence by its name. It needs [`keys`](Source::keys). PostgreSQL only.
    pub fn sequence(&self, name: impl Into<String>) -> Source {
        Source::new(self.clone(), Counter::Sequence(name.into()), Vec::new())
    }

    /// A counter in a column of a table that has one row, or in the [`row`](Source::row) that you
    /// name. It needs [`keys`](Source::keys).
    pub fn table(&self, table: impl Into<String>, column: impl Into<String>) -> Source {
        let counter = TableCounter {
            column: Column::new(table, column),
            row: Vec::new(),
        };
        Source::new(self.clone(), Counter::Table(counter), Vec::new())
    }
}

impl Source {
    fn new(store: SqlStore, counter: Counter, keys: Vec<Column>) -> Self {
        let at = Location {
            schema: None,
            counter,
            keys,
            checks_keys: true,
        };
        Self {
            store,
            name: at.name(),
            at,
            has_stray_row: false,
        }
    }

    /// The schema of the counter and of the key column. The default is the store's, and then a name
    /// that PostgreSQL has in several schemas is refused.
    #[must_use]
    pub fn schema(mut self, schema: impl Into<String>) -> Self {
        self.at.schema = Some(schema.into());
        self.name = self.at.name();
        self
    }

    /// In a table with a row for each entity, the row whose `column` holds `value`. It must exist.
    ///
    /// If it takes several columns to pick the row, call this for each.
    #[must_use]
    pub fn row(mut self, column: impl Into<String>, value: impl Into<String>) -> Self {
        match &mut self.at.counter {
            Counter::Table(table) => {
                let column = column.into();
                let value = value.into();
                table.row.retain(|earlier| earlier.column != column);
                table.row.push(RowValue { column, value });
            }
            Counter::Column(_) | Counter::Sequence(_) => self.has_stray_row = true,
        }
        self.name = self.at.name();
        self
    }

    /// A column that the IDs go into. Its largest key is checked against the scheme, which catches
    /// most wrong schemes, and its type limits the IDs. Reading that key needs an index to be quick.
    ///
    /// If the IDs go into several columns, call this for each.
    #[must_use]
    pub fn keys(mut self, table: impl Into<String>, column: impl Into<String>) -> Self {
        self.at.keys.push(Column::new(table, column));
        self
    }

    /// Does not read the largest key. **Nothing then notices a wrong scheme** on a table, or one
    /// with the right increment on a sequence.
    #[must_use]
    pub fn unchecked(mut self) -> Self {
        self.at.checks_keys = false;
        self
    }

    /// Runs `work` on the counter, unless the source is badly described.
    async fn run<T>(
        &self,
        work: impl for<'a> Fn(
            &'a dyn Sql,
            &'a mut Session,
            &'a Location,
        ) -> BoxFuture<'a, Result<T, Fault>>,
    ) -> Result<T> {
        self.check()?;
        self.store.run_alone(Some(&self.name), &self.at, work).await
    }

    fn check(&self) -> Result<()> {
        let at = &self.at;
        let sql = self.store.sql();
        sql.check_counter(&at.counter)?;
        let invalid = |problem: &str, remedy: &str| {
            Err(Error::new(ErrorKind::InvalidInput, problem).with_remedy(remedy))
        };
        let mut names = Vec::from_iter(at.schema.as_deref());
        names.push(at.counter.relation());
        names.extend(at.keys.iter().flat_map(|keys| [&*keys.table, &keys.name]));
        match &at.counter {
            Counter::Table(TableCounter { column, row }) => {
                names.push(&column.name);
                names.extend(row.iter().map(|part| part.column.as_str()));
                if row.iter().any(|part| part.value.contains('\0')) {
                    return invalid("a row's value cannot hold NUL", "check it");
                }
            }
            _ if self.has_stray_row => return invalid("only a table has rows", "leave out `row`"),
            Counter::Column(_) | Counter::Sequence(_) => {}
        }
        if at.keys.is_empty() && at.checks_keys {
            let remedy = "name a column that the IDs go into with `keys`, or call `unchecked`";
            return invalid("the scheme cannot be checked without the keys", remedy);
        }
        let what = "the name of a schema, table, column or sequence";
        names
            .into_iter()
            .try_for_each(|name| sql.check_identifier(what, name))
    }
}

#[async_trait]
impl ExternalSource for Source {
    fn name(&self) -> &str {
        &self.name
    }

    async fn inspect(&self) -> Result<Inspection> {
        self.run(|sql, session, at| sql.inspect(session, at)).await
    }

    async fn take(&self, request: Take) -> Result<Taken> {
        self.run(|sql, session, at| {
            Box::pin(async move {
                let sent_at = Instant::now();
                let mut taken = sql.take(session, at, request).await?;
                taken.before.run = taken.before.run.map(|run| run.with_sent_at(sent_at));
                Ok(taken)
            })
        })
        .await
    }

    async fn largest_key(&self, values: RangeInclusive<i64>, step: i64) -> Result<Option<i64>> {
        self.run(|sql, session, at| sql.largest_key(session, at, values.clone(), step))
            .await
    }

    fn how_to_raise(&self) -> Option<String> {
        let commands = self.at.raise_commands().join(" and ");
        (!commands.is_empty()).then(|| {
            format!(
                "run {commands}, which says whether to move it past them, and with --yes does so"
            )
        })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

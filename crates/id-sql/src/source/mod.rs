//! A counter of another application's, as a source of IDs.

mod columns;

use std::fmt;

use id_core::external::{Inspection, Take, Taken};
use id_core::store::async_trait;
use id_core::{Error, ErrorKind, ExternalSource, Result};

pub(crate) use self::columns::{Column, TableCounter, largest_key, max_of_type};
use crate::fault::{Class, Fault};
use crate::settings::check_identifier;
use crate::{Dialect, SqlStore};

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

#[derive(Clone)]
pub(crate) struct Location {
    /// `None` is the store's schema.
    pub schema: Option<String>,
    pub counter: Counter,
    pub keys: Option<Column>,
    pub checks_keys: bool,
}

#[derive(Clone)]
pub(crate) enum Counter {
    Column(Column),
    Sequence(String),
    Table(TableCounter),
}

impl Counter {
    /// The name of its table or sequence.
    pub fn relation(&self) -> &str {
        match self {
            Self::Column(column) | Self::Table(TableCounter { column, .. }) => &column.table,
            Self::Sequence(name) => name,
        }
    }
}

impl Source {
    pub(crate) fn column(store: SqlStore, table: String, name: String) -> Self {
        let column = Column { table, name };
        Self::new(store, Counter::Column(column.clone()), Some(column))
    }

    pub(crate) fn sequence(store: SqlStore, name: String) -> Self {
        Self::new(store, Counter::Sequence(name), None)
    }

    pub(crate) fn table(store: SqlStore, table: String, name: String) -> Self {
        let (column, row) = (Column { table, name }, None);
        Self::new(store, Counter::Table(TableCounter { column, row }), None)
    }

    fn new(store: SqlStore, counter: Counter, keys: Option<Column>) -> Self {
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
    #[must_use]
    pub fn row(mut self, column: impl Into<String>, value: impl Into<String>) -> Self {
        match &mut self.at.counter {
            Counter::Table(table) => table.row = Some((column.into(), value.into())),
            Counter::Column(_) | Counter::Sequence(_) => self.has_stray_row = true,
        }
        self.name = self.at.name();
        self
    }

    /// A column that the IDs go into. Its largest key is checked against the scheme, which catches
    /// most wrong schemes, and its type limits the IDs. Reading that key needs an index to be quick.
    #[must_use]
    pub fn keys(mut self, table: impl Into<String>, column: impl Into<String>) -> Self {
        self.at.keys = Some(Column {
            table: table.into(),
            name: column.into(),
        });
        self
    }

    /// Does not read the largest key. **Nothing then notices a wrong scheme** on a table, or one
    /// with the right increment on a sequence.
    #[must_use]
    pub fn unchecked(mut self) -> Self {
        self.at.checks_keys = false;
        self
    }

    fn check(&self) -> Result<()> {
        let (at, dialect) = (&self.at, self.store.dialect());
        let invalid = |problem: &str, remedy: &str| {
            Err(Error::new(ErrorKind::InvalidInput, problem).with_remedy(remedy))
        };
        let mut names = Vec::from_iter(at.schema.as_deref());
        names.push(at.counter.relation());
        names.extend(at.keys.iter().flat_map(|keys| [&*keys.table, &keys.name]));
        match &at.counter {
            Counter::Table(TableCounter { column, row }) => {
                names.push(&column.name);
                names.extend(row.as_ref().map(|(column, _)| column.as_str()));
                if row.as_ref().is_some_and(|(_, value)| value.contains('\0')) {
                    return invalid("a row's value cannot hold NUL", "check it");
                }
            }
            _ if dialect == Dialect::MySql => {
                let problem = "on MySQL only a table can be shared. AUTO_INCREMENT cannot reserve \
                               values, and MariaDB's sequences repeat them after a crash";
                return invalid(problem, "use `table`, or a counter of this library's own");
            }
            _ if self.has_stray_row => return invalid("only a table has rows", "leave out `row`"),
            Counter::Column(_) | Counter::Sequence(_) => {}
        }
        if at.keys.is_none() && at.checks_keys {
            let remedy = "name a column that the IDs go into with `keys`, or call `unchecked`";
            return invalid("the scheme cannot be checked without the keys", remedy);
        }
        let what = "the name of a schema, table, column or sequence";
        names
            .into_iter()
            .try_for_each(|name| check_identifier(dialect, what, name))
    }
}

impl Location {
    /// Such as `orders.id`, `shop.hibernate_sequence` or `hibernate_sequences.next_val[orders]`.
    fn name(&self) -> String {
        let schema = self
            .schema
            .as_ref()
            .map_or(String::new(), |it| format!("{it}."));
        match &self.counter {
            Counter::Sequence(name) => format!("{schema}{name}"),
            Counter::Column(it)
            | Counter::Table(TableCounter {
                column: it,
                row: None,
            }) => {
                format!("{schema}{}.{}", it.table, it.name)
            }
            Counter::Table(TableCounter {
                column,
                row: Some((_, value)),
            }) => {
                format!("{schema}{}.{}[{value}]", column.table, column.name)
            }
        }
    }
}

#[async_trait]
impl ExternalSource for Source {
    fn name(&self) -> &str {
        &self.name
    }

    async fn inspect(&self) -> Result<Inspection> {
        self.check()?;
        let store = &self.store;
        store
            .run_alone(&self.at, |sql, session, at| sql.inspect(session, at))
            .await
    }

    async fn take(&self, request: Take) -> Result<Taken> {
        self.check()?;
        let store = &self.store;
        store
            .run_alone(&self.at, |sql, session, at| sql.take(session, at, request))
            .await
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

pub(crate) fn missing(problem: String) -> Error {
    Error::new(ErrorKind::NotFound, problem)
        .with_remedy("check the name, which must be exact, in letter case too")
}

/// Replaces advice that is meant for the store's own table.
pub(crate) fn needs(privilege: String) -> impl FnOnce(Fault) -> Fault {
    move |Fault { class, error }| {
        let error = match class {
            Class::MissingPrivilege => error.with_remedy(format!("the role needs {privilege}")),
            Class::MissingTable | Class::MissingColumn => missing(error.problem().into()),
            _ => error,
        };
        Fault { class, error }
    }
}

/// For the statement that reads the largest key. Trying that again would only add to the load.
pub(crate) fn of_key_check(keys: &Column) -> impl FnOnce(Fault) -> Fault {
    move |fault| {
        if fault.class != Class::TooSlow {
            return needs(format!("SELECT on {keys}"))(fault);
        }
        let error = Error::new(
            ErrorKind::Refused,
            format!("finding the largest key in {keys} takes too long"),
        );
        Fault {
            error: error
                .with_remedy("index that column, raise the store's timeout, or call `unchecked`"),
            ..fault
        }
    }
}

//! Where another application's counter and its keys are. Pure.

use super::columns::{Column, TableCounter};

#[derive(Clone)]
pub(crate) struct Location {
    /// `None` is the store's schema.
    pub schema: Option<String>,
    pub counter: Counter,
    /// The columns that the IDs go into.
    pub keys: Vec<Column>,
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

impl Location {
    /// The `idctl keys` commands that compare a sequence with its key columns, as a shell reads them.
    pub fn raise_commands(&self) -> Vec<String> {
        let sequence = match &self.counter {
            Counter::Table(_) => return Vec::new(),
            Counter::Column(_) => None,
            Counter::Sequence(name) => Some(name),
        };
        let command = |Column { table, name }: &Column| {
            let options = [
                ("schema", self.schema.as_ref()),
                ("sequence", sequence),
                ("table", Some(table)),
                ("column", Some(name)),
            ];
            let options = options.into_iter().filter_map(|(option, value)| {
                Some(format!(" --{option}={}", shlex::try_quote(value?).ok()?))
            });
            format!("`idctl keys{} --raise`", String::from_iter(options))
        };
        self.keys.iter().map(command).collect()
    }

    /// Such as `orders.id`, `shop.hibernate_sequence` or `hibernate_sequences.next_val[orders]`.
    pub fn name(&self) -> String {
        let schema = (self.schema.as_ref()).map_or(String::new(), |schema| format!("{schema}."));
        match &self.counter {
            Counter::Sequence(name) => format!("{schema}{name}"),
            Counter::Column(Column { table, name }) => format!("{schema}{table}.{name}"),
            Counter::Table(TableCounter { column, row }) => {
                let values = String::from_iter(row.iter().map(|part| format!("[{}]", part.value)));
                format!("{schema}{}.{}{values}", column.table, column.name)
            }
        }
    }
}

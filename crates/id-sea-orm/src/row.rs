//! A row that is not yet written. Pure.

use sea_orm::sea_query::{DynIden, Expr};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, Iterable, Value};

/// What a column is taken to cost beside its text or bytes. No number takes more in a packet.
const BYTES_PER_COLUMN: usize = 32;

pub(crate) struct Row {
    /// The place of its table among the batch's.
    pub table: usize,
    /// `None` stands for the column's default.
    pub cells: Vec<Option<Cell>>,
    pub bytes: usize,
    /// Its key came from a generator or a sequence.
    pub is_key_drawn: bool,
    /// The caller was told its key.
    pub is_key_promised: bool,
}

/// What a single insert would send for a column.
pub(crate) enum Cell {
    Value(Value),
    /// A cast, or whatever else the column's `save_as` makes. It is boxed, since it is large and rare.
    Expr(Box<Expr>),
}

impl Row {
    pub fn new<A: ActiveModelTrait>(table: usize, mut model: A) -> Self {
        let cell = |column| Some(Cell::new(column, model.take(column).into_value()?));
        let cells = Vec::from_iter(<A::Entity as EntityTrait>::Column::iter().map(cell));
        let content: usize = cells.iter().flatten().map(Cell::bytes).sum();
        Self {
            table,
            bytes: content + BYTES_PER_COLUMN * cells.len(),
            cells,
            is_key_drawn: false,
            is_key_promised: false,
        }
    }

    pub fn sets(&self, column: usize) -> bool {
        self.cells[column].is_some()
    }

    /// Whether it sets the column to something that may not be NULL.
    pub fn fills(&self, column: usize) -> bool {
        let cell = self.cells[column].as_ref();
        cell.is_some_and(|cell| cell.plain().is_none_or(|(value, _)| value.is_some()))
    }
}

impl Cell {
    pub fn new(column: impl ColumnTrait, value: Value) -> Self {
        match column.save_as(Expr::Value(value)) {
            Expr::Value(value) => Self::Value(value),
            other => Self::Expr(Box::new(other)),
        }
    }

    /// Its value, if it is no more than that, and the enum that it is cast to, if any.
    pub fn plain(&self) -> Option<(&Value, Option<&DynIden>)> {
        match self {
            Self::Value(value) => Some((value, None)),
            Self::Expr(expr) => match &**expr {
                Expr::AsEnum(name, inner) => match &**inner {
                    Expr::Value(value) => Some((value, Some(name))),
                    _ => None,
                },
                _ => None,
            },
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Value(value) => value_bytes(value),
            Self::Expr(expr) => format!("{expr:?}").len(),
        }
    }
}

/// An estimate of the text or bytes that a value holds.
pub(crate) fn value_bytes(value: &Value) -> usize {
    match value {
        Value::Bool(_) | Value::SmallInt(_) | Value::Int(_) | Value::BigInt(_) => 0,
        Value::String(Some(text)) => text.len(),
        Value::Bytes(Some(bytes)) => bytes.len(),
        Value::Array(_, Some(items)) => {
            let item_bytes = |item| BYTES_PER_COLUMN + value_bytes(item);
            items.iter().map(item_bytes).sum()
        }
        // JSON and the like exist only under features that the program picks, so they cannot be named.
        other => format!("{other:?}").len(),
    }
}

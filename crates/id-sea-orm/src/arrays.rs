//! Rows as one PostgreSQL array for each column. The statement's text then does not depend on how
//! many rows there are, so it is prepared once. Pure.

use std::mem::discriminant;

use sea_orm::Value;
use sea_orm::sea_query::{ArrayType, DynIden, Expr};

use crate::dialect::Sql;
use crate::row::{Row, value_bytes};

/// A larger value is not copied into the places of NULLs.
const LARGEST_FILLER_BYTES: usize = 256;

pub(crate) struct ArrayColumn<'a> {
    values: Vec<&'a Value>,
    enum_name: Option<&'a DynIden>,
}

impl<'a> ArrayColumn<'a> {
    /// `None` unless every row binds a plain value of one type, and an array can hold that type.
    pub fn new(rows: &[&'a Row], column: usize) -> Option<Self> {
        let cell = |row: &'a Row| row.cells[column].as_ref()?.plain();
        let (first, enum_name) = cell(rows.first()?)?;
        let null = first.as_null();
        // SeaORM panics on an array of these. A vector needs a feature, so it cannot be named here.
        if matches!(null, Value::Array(..) | Value::TinyUnsigned(_))
            || format!("{null:?}").starts_with("Vector")
        {
            return None;
        }
        let value = |row: &&'a Row| {
            let (value, name) = cell(row)?;
            (name == enum_name && discriminant(value) == discriminant(first)).then_some(value)
        };
        let values = rows.iter().map(value).collect::<Option<_>>()?;
        Some(Self { values, enum_name })
    }

    fn has_nulls(&self) -> bool {
        !self.values.iter().all(|value| value.is_some())
    }

    /// SeaORM cannot bind an array that holds a NULL. So a filler takes its place, and a second array
    /// says which values are real.
    fn arrays(&self) -> Vec<Value> {
        let array = |kind, items: Option<Vec<Value>>| Value::Array(kind, items.map(Box::new));
        let filler = self.values.iter().find(|value| value.is_some());
        // SeaORM's dummy is not valid for every small type, such as an enum or a date.
        let filler = filler.map(|&value| match value_bytes(value) {
            0..=LARGEST_FILLER_BYTES => value.clone(),
            _ => value.dummy_value(),
        });
        let values = filler.map(|filler| {
            let or_filler = |value: &&Value| {
                if value.is_some() {
                    (*value).clone()
                } else {
                    filler.clone()
                }
            };
            self.values.iter().map(or_filler).collect()
        });
        let mut arrays = vec![array(self.values[0].array_type(), values)];
        if self.has_nulls() {
            let are_real = self.values.iter().map(|value| value.is_some().into());
            arrays.push(array(ArrayType::Bool, Some(are_real.collect())));
        }
        arrays
    }
}

/// Writes a `SELECT` that gives the rows in their order.
pub(crate) fn select<'s>(sql: &'s mut Sql, columns: &[ArrayColumn<'_>]) -> &'s mut Sql {
    let mut arrays = Vec::new();
    sql.text("SELECT ").list(columns, |sql, column| {
        let place = arrays.len();
        arrays.extend(column.arrays());
        let value = Expr::cust(if column.has_nulls() {
            format!("CASE WHEN a{} THEN a{place} END", place + 1)
        } else {
            format!("a{place}")
        });
        match column.enum_name {
            Some(name) => sql.expr(&Expr::AsEnum(name.clone(), Box::new(value))),
            None => sql.expr(&value),
        }
    });
    let names = 0..arrays.len();
    sql.text(" FROM unnest(")
        .list(arrays, Sql::value)
        .text(") AS given (")
        .list(names, |sql, place| sql.text(&format!("a{place}")))
        .text(")")
}

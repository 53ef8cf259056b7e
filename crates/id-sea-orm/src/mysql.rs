//! What a batch has to ask MySQL or MariaDB. It asks each thing once, and only if it matters.

use std::collections::HashMap;

use sea_orm::{ConnectionTrait, DatabaseTransaction, DbErr, QueryResult, RuntimeErr, sqlx};

use crate::dialect::Dialect;
use crate::row::Row;
use crate::table::Table;

/// The least that the server allows for `max_allowed_packet`.
const SMALLEST_PACKET_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct MySql {
    packet_bytes: Option<usize>,
    has_returning: Option<bool>,
    /// By the table's name, and then by the column's in lower case.
    columns: HashMap<String, HashMap<String, Column>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Column {
    pub is_auto_increment: bool,
    /// Whether the keyword `DEFAULT` does the same as leaving the column out. It does not if there is
    /// no default, as with `AUTO_INCREMENT` or a trigger's value. Nor does it if any default of the table
    /// reads a column, since what that sees depends on which columns a statement lists.
    pub takes_default_keyword: bool,
}

impl MySql {
    /// The most that one statement with these rows may send.
    pub async fn packet_bytes(
        &mut self,
        transaction: &DatabaseTransaction,
        rows: &[Row],
    ) -> Result<usize, DbErr> {
        let bytes: usize = rows.iter().map(|row| row.bytes).sum();
        if self.packet_bytes.is_none() && bytes > SMALLEST_PACKET_BYTES / 2 {
            let sql = Dialect::MySql.sql("SELECT CAST(@@max_allowed_packet AS SIGNED)");
            self.packet_bytes = Some(sql.number(transaction).await?);
        }
        Ok(self.packet_bytes.unwrap_or(usize::MAX))
    }

    /// MariaDB has `RETURNING`, and MySQL does not.
    pub async fn has_returning(
        &mut self,
        transaction: &DatabaseTransaction,
    ) -> Result<bool, DbErr> {
        if self.has_returning.is_none() {
            let sql = Dialect::MySql.sql("SELECT version() LIKE '%MariaDB%'");
            self.has_returning = Some(sql.number(transaction).await? == 1);
        }
        Ok(self.has_returning == Some(true))
    }

    pub async fn column(
        &mut self,
        transaction: &DatabaseTransaction,
        table: &Table,
        column: usize,
    ) -> Result<Column, DbErr> {
        if !self.columns.contains_key(&table.name) {
            let sql = Dialect::MySql.sql(&format!("SHOW COLUMNS FROM {}", table.name));
            let shown = transaction.query_all_raw(sql.finish()).await?;
            self.columns
                .insert(table.name.clone(), read_columns(&shown)?);
        }
        let name = table.columns[column].to_string().to_lowercase();
        Ok(self.columns[&table.name]
            .get(&name)
            .copied()
            .unwrap_or_default())
    }

    /// The server may hang up on a packet that is too large before the client has read why.
    pub fn blame_size(&self, error: DbErr, row: &Row) -> DbErr {
        let is_hang_up = matches!(&error,
            DbErr::Exec(RuntimeErr::SqlxError(cause)) | DbErr::Query(RuntimeErr::SqlxError(cause))
                if matches!(**cause, sqlx::Error::Io(_)));
        match self.packet_bytes {
            Some(limit) if is_hang_up && row.bytes > limit => DbErr::Custom(format!(
                "a row may be too large, since max_allowed_packet is {limit}: {error}"
            )),
            _ => error,
        }
    }
}

fn read_columns(shown: &[QueryResult]) -> Result<HashMap<String, Column>, DbErr> {
    // The servers differ in which of these are text and which are bytes.
    let text = |row: &QueryResult, place: usize| {
        let bytes = row.try_get_by_index::<Option<Vec<u8>>>(place)?;
        Ok::<_, DbErr>(bytes.map(|bytes| String::from_utf8_lossy(&bytes).to_lowercase()))
    };
    let names = shown
        .iter()
        .map(|row| Ok(text(row, 0)?.unwrap_or_default()));
    let names = names.collect::<Result<Vec<_>, DbErr>>()?;
    let (mut columns, mut is_any_read) = (HashMap::new(), false);
    for (name, row) in names.iter().zip(shown) {
        let (is_nullable, default, extra) = (text(row, 2)?, text(row, 4)?, text(row, 5)?);
        let column = Column {
            is_auto_increment: extra.is_some_and(|extra| extra.contains("auto_increment")),
            takes_default_keyword: default.is_some() || is_nullable.as_deref() == Some("yes"),
        };
        columns.insert(name.clone(), column);
        is_any_read |=
            default.is_some_and(|default| names.iter().any(|name| has_word(&default, name)));
    }
    for column in columns.values_mut() {
        column.takes_default_keyword &= !is_any_read;
    }
    Ok(columns)
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_a_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_in_a_word)
            && !text[start + word.len()..].starts_with(is_in_a_word)
    })
}

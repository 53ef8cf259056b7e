//! Sends the inserts, and checks that the server stored what the caller was told.

use std::collections::HashMap;
use std::slice;

use sea_orm::sea_query::{Expr, IntoValueTuple};
use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseTransaction, DbErr, QueryResult, TryFromU64,
    TryGetableMany,
};

use crate::dialect::{Dialect, Sql};
use crate::row::{Cell, Row};
use crate::statement::{Chunk, chunks};
use crate::table::Table;

/// The least that MySQL allows for `max_allowed_packet`.
const SMALLEST_PACKET_BYTES: usize = 1024;

const SKIPPED: &str = "the server skipped a row, as a trigger or a rule can make it do";
const OTHER_KEY: &str = "a row was not stored with the key that `add` gave, so a trigger or the column's type changes keys";

pub(crate) struct Writer {
    pub transaction: DatabaseTransaction,
    pub dialect: Dialect,
    /// MySQL's `max_allowed_packet`, once it was needed.
    packet_bytes: Option<usize>,
    /// For each MySQL table whose keys were read back, whether they are `AUTO_INCREMENT`.
    is_auto_increment: HashMap<String, bool>,
}

fn require(holds: bool, cause: &str) -> Result<(), DbErr> {
    holds
        .then_some(())
        .ok_or_else(|| DbErr::Custom(cause.into()))
}

impl Writer {
    pub fn new(transaction: DatabaseTransaction) -> Result<Self, DbErr> {
        Ok(Self {
            dialect: Dialect::of(transaction.get_database_backend())?,
            transaction,
            packet_bytes: None,
            is_auto_increment: HashMap::new(),
        })
    }

    /// Writes rows of one table, in their order.
    pub async fn write(&mut self, table: &Table, rows: &[Row]) -> Result<(), DbErr> {
        let packet_bytes = self.packet_bytes_for(rows).await?;
        // Half, since a row's size is an estimate.
        for chunk in chunks(self.dialect, table, rows, packet_bytes / 2) {
            let is_promised = chunk.rows.iter().any(|row| row.is_key_promised);
            let written = match self.dialect {
                Dialect::Postgres => self.write_and_return(&chunk, is_promised).await,
                _ => self.write_and_count(&chunk, is_promised).await,
            };
            written.map_err(|error| blame_size(error, &chunk.rows[0], packet_bytes))?;
        }
        Ok(())
    }

    /// PostgreSQL can check the keys in the same round trip.
    async fn write_and_return(&self, chunk: &Chunk<'_>, is_promised: bool) -> Result<(), DbErr> {
        let is_overriding = chunk.overrides_identity();
        if !is_promised && !is_overriding {
            return self.write_and_count(chunk, false).await;
        }
        let mut sql = chunk.insert();
        chunk.other_identity(sql.text(" RETURNING "));
        if is_promised {
            chunk.has_its_key(sql.text(", ")).text(" IS TRUE");
        }
        let replies = self.transaction.query_all_raw(sql.finish()).await?;
        require(replies.len() == chunk.rows.len(), SKIPPED)?;
        if let Some(column) = replies[0].try_get_by_index::<Option<String>>(0)? {
            let cause = format!("the column {column:?} is GENERATED ALWAYS, so it cannot be set");
            return Err(DbErr::Custom(cause));
        }
        let has_its_key = |reply: &&QueryResult| reply.try_get_by_index(1) == Ok(true);
        let are_kept =
            || replies.iter().filter(has_its_key).count() >= chunk.rows_with_keys().len();
        require(!is_promised || are_kept(), OTHER_KEY)
    }

    async fn write_and_count(&self, chunk: &Chunk<'_>, is_promised: bool) -> Result<(), DbErr> {
        // Where a trigger can replace a key before the insert, older rows may have the promised ones.
        let mut expected = chunk.rows_with_keys().len();
        if is_promised && self.dialect == Dialect::MySql {
            expected += self.count_by_key(chunk).await?;
        }
        let outcome = self
            .transaction
            .execute_raw(chunk.insert().finish())
            .await?;
        require(outcome.rows_affected() == chunk.rows.len() as u64, SKIPPED)?;
        require(
            !is_promised || self.count_by_key(chunk).await? == expected,
            OTHER_KEY,
        )
    }

    /// How many stored rows have one of the chunk's keys.
    async fn count_by_key(&self, chunk: &Chunk<'_>) -> Result<usize, DbErr> {
        let mut sql = self.dialect.sql("SELECT count(*) FROM ");
        chunk.has_its_key(sql.text(&chunk.table.name).text(" WHERE "));
        self.number(sql).await
    }

    /// Writes one row, and gives the key that the server chose for `column`.
    pub async fn write_and_read_key<K: TryGetableMany + TryFromU64 + IntoValueTuple>(
        &mut self,
        table: &Table,
        mut row: Row,
        column: impl ColumnTrait,
    ) -> Result<K, DbErr> {
        let dialect = self.dialect;
        let packet_bytes = self.packet_bytes_for(slice::from_ref(&row)).await?;
        let blame_size = |error| blame_size(error, &row, packet_bytes);
        let mut sql = Chunk::of_one(dialect, table, &row).insert();
        if dialect == Dialect::MySql && self.is_auto_increment(table).await? {
            let outcome = self.transaction.execute_raw(sql.finish()).await;
            return K::try_from_u64(outcome.map_err(blame_size)?.last_insert_id());
        }
        sql.text(" RETURNING ")
            .expr(&column.select_as(Expr::col(column)));
        let reply = self.first_row(sql).await.map_err(blame_size)?;
        let reply = reply.ok_or_else(|| DbErr::Custom(SKIPPED.into()))?;
        // SQLite's triggers change a row after it was returned.
        if dialect == Dialect::Sqlite {
            let key = reply.try_get_many_by_index::<K>()?.into_value_tuple();
            row.cells[table.key[0]] = key.into_iter().next().map(|value| Cell::new(column, value));
            let found = self
                .count_by_key(&Chunk::of_one(dialect, table, &row))
                .await?;
            require(found == 1, OTHER_KEY)?;
        }
        reply.try_get_many_by_index()
    }

    /// If it is not, the last insert's ID is that of no column or of another, and only MariaDB has `RETURNING`.
    async fn is_auto_increment(&mut self, table: &Table) -> Result<bool, DbErr> {
        if let Some(&known) = self.is_auto_increment.get(&table.name) {
            return Ok(known);
        }
        let mut sql = self.dialect.sql("SHOW COLUMNS FROM ");
        sql.text(&table.name)
            .text(" WHERE Extra LIKE '%auto_increment%' AND lower(Field) = ")
            .value(table.key_column().to_string().to_lowercase());
        let is_auto_increment = self.first_row(sql).await?.is_some();
        let is_mariadb = self.dialect.sql("SELECT version() LIKE '%MariaDB%'");
        require(
            is_auto_increment || self.number(is_mariadb).await? == 1,
            "MySQL can tell only an AUTO_INCREMENT key. Set the row's key, or give the batch a generator with `keys`",
        )?;
        self.is_auto_increment
            .insert(table.name.clone(), is_auto_increment);
        Ok(is_auto_increment)
    }

    /// The most that a statement may send. It asks the server only if these rows could be more.
    async fn packet_bytes_for(&mut self, rows: &[Row]) -> Result<usize, DbErr> {
        let is_large =
            || rows.iter().map(|row| row.bytes).sum::<usize>() > SMALLEST_PACKET_BYTES / 2;
        if self.dialect == Dialect::MySql && self.packet_bytes.is_none() && is_large() {
            let sql = self
                .dialect
                .sql("SELECT CAST(@@max_allowed_packet AS SIGNED)");
            self.packet_bytes = Some(self.number(sql).await?);
        }
        Ok(self.packet_bytes.unwrap_or(usize::MAX))
    }

    async fn number(&self, sql: Sql) -> Result<usize, DbErr> {
        let reply = self.first_row(sql).await?;
        let number = reply.map(|reply| reply.try_get_by_index::<i64>(0));
        Ok(number.transpose()?.unwrap_or(0) as usize)
    }

    /// Reads the whole reply, since SQLite runs triggers and checks foreign keys up to its end.
    async fn first_row(&self, sql: Sql) -> Result<Option<QueryResult>, DbErr> {
        let rows = self.transaction.query_all_raw(sql.finish()).await?;
        Ok(rows.into_iter().next())
    }
}

/// MySQL may hang up on a packet that is too large before the client has read why.
fn blame_size(error: DbErr, row: &Row, packet_bytes: usize) -> DbErr {
    if row.bytes <= packet_bytes {
        return error;
    }
    let bytes = row.bytes;
    DbErr::Custom(format!(
        "a row has about {bytes} bytes, and max_allowed_packet is {packet_bytes}: {error}"
    ))
}

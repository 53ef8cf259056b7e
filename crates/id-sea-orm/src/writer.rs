//! Sends the inserts, and checks that the server stored what the caller was told.

use std::slice;

use sea_orm::sea_query::{Expr, IntoValueTuple};
use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseTransaction, DbErr, TryFromU64, TryGetableMany,
};

use crate::dialect::Dialect;
use crate::mysql::MySql;
use crate::row::{Cell, Row};
use crate::statement::{Chunk, Limits, chunks, mixed_columns};
use crate::table::Table;

const SKIPPED: &str = "the server skipped a row, as a trigger or a rule can make it do";
const OTHER_KEY: &str = "a row was not stored with the key that `add` gave, so a trigger or the column's type changes keys";

pub(crate) struct Writer {
    pub transaction: DatabaseTransaction,
    pub dialect: Dialect,
    mysql: MySql,
}

impl Writer {
    pub fn new(transaction: DatabaseTransaction) -> Result<Self, DbErr> {
        Ok(Self {
            dialect: Dialect::of(transaction.get_database_backend())?,
            transaction,
            mysql: MySql::default(),
        })
    }

    /// Writes rows of one table, in their order.
    pub async fn write(&mut self, table: &Table, rows: &[Row]) -> Result<(), DbErr> {
        let limits = self.limits(table, rows).await?;
        for chunk in chunks(self.dialect, table, rows, &limits) {
            let written = self.write_chunk(&chunk).await;
            written.map_err(|error| self.mysql.blame_size(error, &chunk.rows[0]))?;
        }
        Ok(())
    }

    async fn limits(&mut self, table: &Table, rows: &[Row]) -> Result<Limits, DbErr> {
        let mut limits = Limits {
            most_bytes: usize::MAX,
            without_default_keyword: Vec::new(),
        };
        match self.dialect {
            Dialect::Postgres => {}
            Dialect::Sqlite => limits.without_default_keyword = mixed_columns(rows),
            Dialect::MySql => {
                // Half, since a row's size is an estimate.
                limits.most_bytes = self.mysql.packet_bytes(&self.transaction, rows).await? / 2;
                for place in mixed_columns(rows) {
                    let column = self.mysql.column(&self.transaction, table, place).await?;
                    if !column.takes_default_keyword {
                        limits.without_default_keyword.push(place);
                    }
                }
            }
        }
        Ok(limits)
    }

    /// PostgreSQL returns integer keys, so checking them costs no round trip. Other keys are counted.
    async fn write_chunk(&self, chunk: &Chunk<'_>) -> Result<(), DbErr> {
        let is_promised = chunk.rows.iter().any(|row| row.is_key_promised);
        let keys = (is_promised && self.dialect == Dialect::Postgres)
            .then(|| chunk.integer_keys())
            .flatten();
        if !is_promised || keys.is_some() {
            return self.insert(chunk, keys).await;
        }
        // Where a trigger can replace a key before the insert, older rows may have the promised ones.
        let older = match self.dialect {
            Dialect::Sqlite => 0,
            _ => self.count_by_key(chunk).await?,
        };
        self.insert(chunk, None).await?;
        let added = chunk.rows_with_keys().len();
        require(self.count_by_key(chunk).await? == older + added, OTHER_KEY)
    }

    /// Checks that each row is stored, and with its key among `keys` if it has one there.
    async fn insert(&self, chunk: &Chunk<'_>, keys: Option<Vec<Option<i64>>>) -> Result<(), DbErr> {
        let mut sql = chunk.insert();
        if keys.is_none() && !chunk.overrides_identity() {
            let outcome = self.transaction.execute_raw(sql.finish()).await?;
            return require(outcome.rows_affected() == chunk.rows.len() as u64, SKIPPED);
        }
        chunk.other_identity(sql.text(" RETURNING "));
        if keys.is_some() {
            sql.text(", ")
                .expr(&Expr::col(chunk.table.key_column().clone()))
                .text("::bigint");
        }
        let replies = self.transaction.query_all_raw(sql.finish()).await?;
        require(replies.len() == chunk.rows.len(), SKIPPED)?;
        if let Some(column) = replies[0].try_get_by_index::<Option<String>>(0)? {
            let cause = format!("the column {column:?} is GENERATED ALWAYS, so it cannot be set");
            return Err(DbErr::Custom(cause));
        }
        for (key, reply) in keys.into_iter().flatten().zip(replies) {
            require(
                key.is_none() || key == reply.try_get_by_index(1)?,
                OTHER_KEY,
            )?;
        }
        Ok(())
    }

    async fn count_by_key(&self, chunk: &Chunk<'_>) -> Result<usize, DbErr> {
        chunk.count_by_key().number(&self.transaction).await
    }

    /// Writes one row, and gives the key that the server chose for `column`.
    pub async fn write_and_read_key<K: TryGetableMany + TryFromU64 + IntoValueTuple>(
        &mut self,
        table: &Table,
        mut row: Row,
        column: impl ColumnTrait,
    ) -> Result<K, DbErr> {
        let (dialect, transaction) = (self.dialect, &self.transaction);
        let mut sql = Chunk::of_one(dialect, table, &row).insert();
        if dialect == Dialect::MySql {
            self.mysql
                .packet_bytes(transaction, slice::from_ref(&row))
                .await?;
            // Otherwise the last insert's ID is that of no column, or of another.
            if self
                .mysql
                .column(transaction, table, table.key[0])
                .await?
                .is_auto_increment
            {
                let outcome = transaction.execute_raw(sql.finish()).await;
                let outcome = outcome.map_err(|error| self.mysql.blame_size(error, &row))?;
                return K::try_from_u64(outcome.last_insert_id());
            }
            require(
                self.mysql.has_returning(transaction).await?,
                "MySQL can tell only an AUTO_INCREMENT key of a table, and none of a view. \
                 Set the row's key, or give the batch a generator with `keys`",
            )?;
        }
        sql.text(" RETURNING ")
            .expr(&column.select_as(Expr::col(column)));
        // The whole reply, since SQLite runs triggers and checks foreign keys up to its end.
        let replies = transaction.query_all_raw(sql.finish()).await;
        let replies = replies.map_err(|error| self.mysql.blame_size(error, &row))?;
        require(replies.len() == 1, SKIPPED)?;
        // SQLite's triggers change a row after it was returned.
        if dialect == Dialect::Sqlite {
            let key = replies[0].try_get_many_by_index::<K>()?.into_value_tuple();
            row.cells[table.key[0]] = key.into_iter().next().map(|value| Cell::new(column, value));
            let found = self
                .count_by_key(&Chunk::of_one(dialect, table, &row))
                .await?;
            require(found == 1, OTHER_KEY)?;
        }
        replies[0].try_get_many_by_index()
    }
}

fn require(holds: bool, cause: &str) -> Result<(), DbErr> {
    holds
        .then_some(())
        .ok_or_else(|| DbErr::Custom(cause.into()))
}

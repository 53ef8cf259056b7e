//! An open batch: gives rows their keys, holds them, and has them written.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use sea_orm::sea_query::{FromValueTuple, ValueTuple};
use sea_orm::{
    ActiveModelBehavior, ConnectionTrait, DatabaseTransaction, DbErr, EntityTrait, Iterable,
    PrimaryKeyToColumn,
};

use crate::dialect::Dialect;
use crate::error::{in_table, refusal};
use crate::generator::{AnyGenerator, key_value};
use crate::row::{Cell, Row};
use crate::sequence::Sequence;
use crate::table::Table;
use crate::writer::Writer;
use crate::{Key, order};

/// Pending rows are written when their estimated size reaches this.
const MOST_PENDING_BYTES: usize = 4 << 20;

/// Whether the caller is told the keys of the rows that it adds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keys {
    Wanted,
    NotWanted,
}

pub(crate) struct Work<'db> {
    writer: Writer,
    generators: HashMap<TypeId, Box<dyn AnyGenerator + 'db>>,
    /// In the order of their first rows.
    tables: Vec<Table>,
    sequences: HashMap<TypeId, Sequence>,
    pending: Vec<Row>,
    pending_bytes: usize,
    /// While the caller has the transaction: a statement that fails if that has been rolled back.
    check_after_lending: Option<String>,
}

impl<'db> Work<'db> {
    pub fn new(transaction: DatabaseTransaction) -> Result<Self, DbErr> {
        Ok(Self {
            writer: Writer::new(transaction)?,
            generators: HashMap::new(),
            tables: Vec::new(),
            sequences: HashMap::new(),
            pending: Vec::new(),
            pending_bytes: 0,
            check_after_lending: None,
        })
    }

    pub fn transaction(&self) -> &DatabaseTransaction {
        &self.writer.transaction
    }

    pub fn set_generator<E: EntityTrait>(&mut self, generator: Box<dyn AnyGenerator + 'db>) {
        self.generators.insert(TypeId::of::<E>(), generator);
    }

    /// Takes the rows in, as many at a time as may be pending.
    pub async fn accept<A: ActiveModelBehavior + Send>(
        &mut self,
        models: impl Iterator<Item = A>,
        keys: Keys,
    ) -> Result<Vec<Key<A::Entity>>, DbErr> {
        self.check_after_lending().await?;
        let (mut models, mut all_keys) = (models.peekable(), Vec::new());
        while models.peek().is_some() {
            let table = self.place_of::<A::Entity>();
            let (mut rows, mut bytes) = (Vec::new(), self.pending_bytes);
            while (rows.is_empty() || bytes < MOST_PENDING_BYTES)
                && let Some(model) = models.next()
            {
                let model = model.before_save(self.transaction(), true).await?;
                let (key, row) = (model.get_primary_key_value(), Row::new(table, model));
                bytes += row.bytes;
                rows.push((key, row));
            }
            all_keys.extend(self.hold::<A::Entity>(table, rows, keys).await?);
            if self.pending_bytes >= MOST_PENDING_BYTES {
                self.flush().await?;
            }
        }
        Ok(all_keys)
    }

    fn place_of<E: EntityTrait>(&mut self) -> usize {
        let known = self
            .tables
            .iter()
            .position(|table| table.entity == TypeId::of::<E>());
        known.unwrap_or_else(|| {
            self.tables.push(Table::of::<E>(self.writer.dialect));
            self.tables.len() - 1
        })
    }

    /// Each row comes with the key that it has already, if any.
    async fn hold<E: EntityTrait>(
        &mut self,
        table: usize,
        rows: Vec<(Option<ValueTuple>, Row)>,
        keys: Keys,
    ) -> Result<Vec<Key<E>>, DbErr> {
        let missing = rows.iter().filter(|(key, _)| key.is_none()).count();
        let mut drawn = self.draw::<E>(table, missing, keys).await?.into_iter();
        let mut promised = Vec::new();
        for (mut key, mut row) in rows {
            if key.is_none()
                && let Some(id) = drawn.next()
            {
                key = Some(set_drawn_key::<E>(&self.tables[table], &mut row, id)?);
            }
            if keys == Keys::Wanted {
                let Some(key) = key else {
                    promised.push(self.write_and_read_key::<E>(row).await?);
                    continue;
                };
                promised.push(Key::<E>::from_value_tuple(key));
                row.is_key_promised = true;
            }
            self.pending_bytes += row.bytes;
            self.pending.push(row);
        }
        Ok(promised)
    }

    async fn write_and_read_key<E: EntityTrait>(&mut self, row: Row) -> Result<Key<E>, DbErr> {
        self.flush().await?;
        let table = &self.tables[row.table];
        let key = self
            .writer
            .write_and_read_key(table, row, key_column::<E>());
        key.await.map_err(|error| in_table(table, error))
    }

    /// `count` IDs, or none if the server is to choose the keys as it writes the rows.
    async fn draw<E: EntityTrait>(
        &mut self,
        table: usize,
        count: usize,
        keys: Keys,
    ) -> Result<Vec<i64>, DbErr> {
        let table = &self.tables[table];
        let generator = self.generators.get(&table.entity);
        if count == 0 || (keys == Keys::NotWanted && generator.is_none()) {
            return Ok(Vec::new());
        }
        if table.key.len() > 1 {
            let columns = Vec::from_iter(
                table
                    .key
                    .iter()
                    .map(|&column| table.columns[column].to_string()),
            );
            let cause = format!(
                "its composite key ({}) is not set in a row",
                columns.join(", ")
            );
            return Err(refusal(table, cause));
        }
        if let Some(generator) = generator {
            let ids = generator.get().next_ids(count).await;
            return ids.map_err(|error| refusal(table, format!("its generator failed: {error}")));
        }
        let takes_numbers = key_value::<Key<E>>(1).is_some();
        if self.writer.dialect != Dialect::Postgres || !takes_numbers {
            return Ok(Vec::new());
        }
        let sequence = self.sequences.entry(table.entity).or_default();
        let ids = sequence.take(&self.writer.transaction, table, count).await;
        ids.map_err(|error| in_table(table, error))
    }

    async fn flush(&mut self) -> Result<(), DbErr> {
        let mut rows = std::mem::take(&mut self.pending);
        self.pending_bytes = 0;
        order::sort(&mut rows, &self.tables);
        let groups = Vec::from_iter(rows.chunk_by(|row, next| row.table == next.table));
        for rows in groups {
            let table = &self.tables[rows[0].table];
            let written = self.writer.write(table, rows).await;
            written.map_err(|error| in_table(table, error))?;
        }
        Ok(())
    }

    /// A failed query of the caller's can end the transaction. PostgreSQL would then take `COMMIT` for
    /// a rollback without a word, and the others would commit each later insert by itself.
    pub async fn flush_and_lend(&mut self) -> Result<(), DbErr> {
        static SAVEPOINTS: AtomicU64 = AtomicU64::new(0);
        self.check_after_lending().await?;
        self.flush().await?;
        self.check_after_lending = Some(if self.writer.dialect == Dialect::Postgres {
            "SELECT 1".into()
        } else {
            // A batch inside this one must not replace the savepoint.
            let savepoint = format!(
                "SAVEPOINT batch_{}",
                SAVEPOINTS.fetch_add(1, Ordering::Relaxed)
            );
            self.transaction().execute_unprepared(&savepoint).await?;
            format!("RELEASE {savepoint}")
        });
        Ok(())
    }

    async fn check_after_lending(&mut self) -> Result<(), DbErr> {
        let Some(check) = self.check_after_lending.take() else {
            return Ok(());
        };
        let outcome = self.transaction().execute_unprepared(&check).await;
        outcome.map(drop).map_err(|error| {
            DbErr::Custom(format!(
                "the batch's transaction has ended since `flush` gave it out: {error}"
            ))
        })
    }

    pub async fn commit(mut self) -> Result<(), DbErr> {
        self.check_after_lending().await?;
        self.flush().await?;
        self.writer.transaction.commit().await
    }
}

fn set_drawn_key<E: EntityTrait>(
    table: &Table,
    row: &mut Row,
    id: i64,
) -> Result<ValueTuple, DbErr> {
    let Some(value) = key_value::<Key<E>>(id) else {
        let key_type = type_name::<Key<E>>();
        let cause = format!("the key {id} does not fit its column, whose type is {key_type}");
        return Err(refusal(table, cause));
    };
    row.cells[table.key[0]] = Some(Cell::new(key_column::<E>(), value.clone()));
    row.is_key_drawn = true;
    Ok(ValueTuple::One(value))
}

fn key_column<E: EntityTrait>() -> E::Column {
    let first = E::PrimaryKey::iter().next();
    first.expect("SeaORM requires a primary key").into_column()
}

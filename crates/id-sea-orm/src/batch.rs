//! The public calls, and the rule that a call which does not finish ends the batch.

use std::fmt;

use sea_orm::{
    ActiveModelBehavior, DatabaseTransaction, DbErr, EntityTrait, SqliteTransactionMode,
    TransactionOptions, TransactionTrait,
};

use crate::Key;
use crate::generator::{Generator, Held};
use crate::work::{Keys, Work};

/// Inserts rows of many tables in one transaction, with few statements.
///
/// A batch that is dropped writes nothing. If a call fails, or its future is dropped unfinished,
/// the batch is rolled back and every later call fails.
///
/// Each row's `before_save` runs before its key is chosen, and sees no pending rows. `after_save`
/// needs the stored model, so it does not run, as with `insert_many`.
pub struct Batch<'db> {
    /// A call takes it, and gives it back only on success. Dropping it rolls back.
    work: Option<Box<Work<'db>>>,
    failure: Option<String>,
}

impl<'db> Batch<'db> {
    /// Begins a transaction, or a savepoint if `db` is a transaction.
    ///
    /// It borrows `db`, so an outer transaction cannot be committed until the batch has ended. Use
    /// that transaction for nothing else meanwhile, since the batch's rollback would undo that too.
    ///
    /// # Errors
    /// Those of beginning a transaction.
    pub async fn begin<C>(db: &'db C) -> Result<Self, DbErr>
    where
        C: TransactionTrait<Transaction = DatabaseTransaction>,
    {
        // A SQLite transaction that has read cannot wait for another writer, and a hook may read.
        let options = TransactionOptions {
            sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
            ..TransactionOptions::default()
        };
        let work = Work::new(db.begin_with_options(options).await?)?;
        Ok(Self {
            work: Some(Box::new(work)),
            failure: None,
        })
    }

    /// Takes this entity's keys from a generator.
    ///
    /// That must be `ExternalIds` on the key's column, unless nothing else numbers the column. On
    /// SQLite its store needs a file of its own, since the batch locks the rows' file.
    #[must_use]
    pub fn keys<E, Form>(
        mut self,
        _entity: E,
        generator: impl Generator<Key<E>, Form> + 'db,
    ) -> Self
    where
        E: EntityTrait,
    {
        if let Some(work) = &mut self.work {
            work.set_generator::<E>(Box::new(Held(generator, Generator::untyped)));
        }
        self
    }

    /// Adds a row, and gives the key that it will be stored with.
    ///
    /// That is the key which the row has already, or else the next of the entity's
    /// [generator](Self::keys), or else the next of the column's sequence on PostgreSQL. With none
    /// of these, the row is written at once, after all that is pending, and its key is read back.
    ///
    /// # Errors
    /// If the key is composite and not set, if no key that fits can be had, if `before_save` fails,
    /// or as for [`flush`](Self::flush), since a batch that has grown large writes by itself.
    pub fn add<A>(&mut self, row: A) -> impl Future<Output = Result<Key<A::Entity>, DbErr>> + Send
    where
        A: ActiveModelBehavior + Send,
    {
        let keys = self.add_all([row]);
        async { Ok(keys.await?.remove(0)) }
    }

    /// As [`add`](Self::add) for each row, but asks for all their keys at once.
    ///
    /// # Errors
    /// As for `add`.
    pub fn add_all<A>(
        &mut self,
        rows: impl IntoIterator<Item = A, IntoIter: Send>,
    ) -> impl Future<Output = Result<Vec<Key<A::Entity>>, DbErr>> + Send
    where
        A: ActiveModelBehavior + Send,
    {
        self.accept(rows.into_iter(), Keys::Wanted)
    }

    /// Adds rows whose keys nobody needs yet. A row with no key takes the generator's, or else the
    /// column's default.
    ///
    /// # Errors
    /// If the generator or `before_save` fails, or as for [`flush`](Self::flush).
    pub fn extend<A>(
        &mut self,
        rows: impl IntoIterator<Item = A, IntoIter: Send>,
    ) -> impl Future<Output = Result<(), DbErr>> + Send
    where
        A: ActiveModelBehavior + Send,
    {
        let accepted = self.accept(rows.into_iter(), Keys::NotWanted);
        async { accepted.await.map(drop) }
    }

    /// Writes what is pending, and gives the transaction for other queries.
    ///
    /// # Errors
    /// If the server refuses or skips a row, or stores it with another key than `add` gave. The
    /// error names the table, and [`DbErr::sql_err`] works on it.
    pub fn flush(&mut self) -> impl Future<Output = Result<&DatabaseTransaction, DbErr>> + Send {
        let work = self.take_work();
        async {
            let mut work = work?;
            let outcome = work.flush_and_lend().await;
            outcome.map_err(|error| self.fail(error))?;
            Ok(self.work.insert(work).transaction())
        }
    }

    /// Writes what is pending, and commits.
    ///
    /// # Errors
    /// As for [`flush`](Self::flush), or those of the commit.
    pub async fn commit(mut self) -> Result<(), DbErr> {
        self.take_work()?.commit().await
    }

    fn accept<A: ActiveModelBehavior + Send>(
        &mut self,
        rows: impl Iterator<Item = A> + Send,
        keys: Keys,
    ) -> impl Future<Output = Result<Vec<Key<A::Entity>>, DbErr>> + Send {
        let work = self.take_work();
        async move {
            let mut work = work?;
            let outcome = work.accept(rows, keys).await;
            let keys = outcome.map_err(|error| self.fail(error))?;
            self.work = Some(work);
            Ok(keys)
        }
    }

    /// Called before a future is made, since one that is never polled loses its rows too.
    fn take_work(&mut self) -> Result<Box<Work<'db>>, DbErr> {
        self.work.take().ok_or_else(|| {
            DbErr::Custom(match &self.failure {
                Some(cause) => format!("the batch was rolled back after an error: {cause}"),
                None => "the batch was rolled back, because a call was dropped unfinished".into(),
            })
        })
    }

    fn fail(&mut self, error: DbErr) -> DbErr {
        self.failure = Some(error.to_string());
        error
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("is_open", &self.work.is_some())
            .finish_non_exhaustive()
    }
}

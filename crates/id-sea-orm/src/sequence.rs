//! Keys from a PostgreSQL column's own sequence, drawn on the batch's transaction.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Mutex, PoisonError};

use sea_orm::{ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, Statement};

use crate::table::Table;

const MOST_SPARE_KEYS: usize = 10_000;

/// Finds the sequence and draws from it, in one round trip. It gives no row if the column has none,
/// and no keys if the role may not use it.
///
/// `$3` keys are needed, and `$4` more are welcome, up to a tenth of those left after the key `$5`.
const DRAW: &str = "\
    SELECT CASE WHEN has_sequence_privilege(seqrelid, 'USAGE, UPDATE') THEN ARRAY(\
            SELECT nextval(seqrelid) FROM generate_series(1, $3 + least($4, \
                abs((CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END - $5::numeric) / seqincrement / 10))::bigint)) END, \
        format('GRANT USAGE ON SEQUENCE %s TO %I', seqrelid::regclass, current_user) \
    FROM pg_attribute, pg_sequence \
    WHERE attrelid = $1::regclass AND attname = $2::name AND seqrelid = CASE \
        WHEN attidentity <> '' THEN pg_get_serial_sequence($1, attname)::regclass \
        ELSE (SELECT refobjid::regclass FROM pg_attrdef JOIN pg_depend \
                ON classid = 'pg_attrdef'::regclass AND objid = pg_attrdef.oid AND refclassid = 'pg_class'::regclass \
            WHERE adrelid = attrelid AND adnum = attnum \
                AND pg_get_expr(adbin, adrelid) = format('nextval(%L::regclass)', refobjid::regclass) LIMIT 1) END";

/// The keys that a batch has drawn for one table, and has not yet used.
#[derive(Default)]
pub(crate) struct Sequence {
    held: VecDeque<i64>,
    last_drawn: i64,
    used: usize,
    largest_call: usize,
    is_unusable: bool,
}

impl Sequence {
    /// `count` keys, or none if the column has no sequence that the role may use.
    pub async fn take(
        &mut self,
        transaction: &DatabaseTransaction,
        table: &Table,
        count: usize,
    ) -> Result<Vec<i64>, DbErr> {
        if self.held.len() < count && !self.is_unusable {
            match self
                .draw(transaction, table, count - self.held.len())
                .await?
            {
                Some(keys) => {
                    self.last_drawn = keys.last().copied().unwrap_or(self.last_drawn);
                    self.held.extend(keys);
                }
                None => self.is_unusable = true,
            }
        }
        self.used += count;
        self.largest_call = self.largest_call.max(count);
        Ok(self.held.drain(..count.min(self.held.len())).collect())
    }

    async fn draw(
        &self,
        transaction: &DatabaseTransaction,
        table: &Table,
        needed: usize,
    ) -> Result<Option<Vec<i64>>, DbErr> {
        // Requests double, so a batch burns fewer keys than it uses. One large call foretells no other.
        let spare = (self.used - self.largest_call).min(MOST_SPARE_KEYS);
        // A plain INSERT locks its table before it draws, so a `setval` under `LOCK TABLE` waits for it.
        // This does the like. The unused query takes its lock, but never runs and needs no privilege.
        let sql = format!(
            "WITH locked AS (SELECT FROM {} FOR KEY SHARE) {DRAW}",
            table.name
        );
        let values = [
            table.name.as_str().into(),
            table.key_column().to_string().into(),
            (needed as i64).into(),
            (spare as i64).into(),
            self.last_drawn.into(),
        ];
        let statement = Statement::from_sql_and_values(DbBackend::Postgres, sql, values);
        let Some(reply) = transaction.query_one_raw(statement).await? else {
            return Ok(None);
        };
        let (keys, grant): (Option<Vec<i64>>, String) = reply.try_get_many_by_index()?;
        if keys.is_none() {
            warn_once(table, grant);
        }
        Ok(keys)
    }
}

fn warn_once(table: &Table, grant: String) {
    static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut logged = LOGGED.lock().unwrap_or_else(PoisonError::into_inner);
    if logged.insert(grant.clone()) {
        let name = &table.name;
        tracing::warn!(
            "each row of {name} is written alone to read its key back. To batch them, run: {grant}"
        );
    }
}

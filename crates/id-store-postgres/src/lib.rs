#![doc = include_str!("../README.md")]

mod audit;
mod failure;
mod session;
mod sql;
mod target;
#[cfg(feature = "tls")]
mod tls;
mod tls_settings;
mod url;

use std::fmt;
use std::sync::Arc;

use id_core::store::kit::{Reconnecting, log_findings};
use id_core::store::{
    Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait,
};
use id_core::{Durability, ErrorKind, HiSource, Result};

use self::session::{Answer, IfNoTable, Session};
use self::target::Target;

/// Counters in a PostgreSQL table. Clones share one connection.
#[derive(Clone)]
pub struct PostgresStore(Arc<Shared>);

struct Shared {
    target: Target,
    connection: Reconnecting<Arc<Session>>,
}

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE`. Of several hosts, separated by
    /// commas, it takes the one that accepts writes. The table is created with the first counter.
    ///
    /// The options are `schema`, `table`, `durability`, `timeout_ms`, `accept_risk`, `sslmode`,
    /// `sslrootcert`,
    /// and libpq's usual ones for the connection.
    ///
    /// # Errors
    /// `InvalidInput` for a bad URL. `Unavailable` if no primary can be reached. `Refused` for a
    /// wrong password, database or certificate, a missing privilege, or `durability=guarded` on a
    /// server that cannot show a loss.
    pub fn connect(url: &str) -> impl Future<Output = Result<Self>> + Send + use<> {
        let target = url::parse(url);
        async move {
            let target = target?;
            let connection = Reconnecting::new(target.options.timeout);
            let store = Self(Arc::new(Shared { target, connection }));
            // A role that may not read the table, or the incarnation, learns it now.
            let guarded = store.durability() == Durability::Guarded;
            store.get(Get::new("").witness(guarded)).await?;
            log_findings(&store).await;
            Ok(store)
        }
    }

    /// Runs a statement in a transaction of its own, in one round trip.
    async fn run(&self, sql: &str, witness: bool, if_no_table: IfNoTable) -> Result<Answer> {
        let Shared { target, connection } = &*self.0;
        let run = |session: Arc<Session>| async move {
            session.run(target, sql, witness, if_no_table).await
        };
        connection.call(target, || Session::open(target), run).await
    }
}

#[async_trait]
impl HiSource for PostgresStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        let sql = sql::get(&self.0.target.table, &request.name);
        let answer = self.run(&sql, request.witness, IfNoTable::Empty).await?;
        let record = answer
            .rows
            .first()
            .map(|row| sql::record(&self.0.target, row));
        Ok(Reply::new(record.transpose()?, answer.witness))
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        let (must_be_absent, writes) = (request.matches(None), request.replacement.is_some());
        let if_no_table = match must_be_absent && writes {
            true => IfNoTable::Create,
            false => IfNoTable::Empty,
        };
        let sql = sql::swap(&self.0.target.table, &request);
        let answer = self.run(&sql, request.witness, if_no_table).await?;
        // Deleting what is absent only looks, and succeeds if it finds no row.
        let swapped = answer.rows.is_empty() == (must_be_absent && !writes);
        Ok(Reply::new(swapped, answer.witness))
    }

    async fn list(&self, request: List) -> Result<Page> {
        if request.prefix.contains('\0') {
            return Ok(Page::new(Vec::new(), None));
        }
        let sql = sql::list(&self.0.target.table, &request);
        let answer = self.run(&sql, false, IfNoTable::Empty).await?;
        let names = answer.rows.iter().filter_map(|row| sql::column(row, 0));
        let names = names.filter(|name: &String| name.starts_with(&request.prefix));
        Ok(Page::ordered(names.collect(), sql::PAGE))
    }

    fn durability(&self) -> Durability {
        self.0.target.options.durability
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        let target = &self.0.target;
        if let Some(sql) = sql::reserve(&target.table, &request) {
            let answer = self.run(&sql, request.witness, IfNoTable::Empty).await?;
            let marks = |row| sql::column(row, 0).zip(sql::column(row, 1));
            if let Some((found, to)) = answer.rows.first().and_then(marks) {
                let from = request.floor.max(found);
                return Ok(Reply::new(
                    Reserved::granted(found, from, to),
                    answer.witness,
                ));
            }
        }
        // A refusal takes a second round trip, to learn why.
        let read = self
            .get(Get::new(&request.name).witness(request.witness))
            .await?;
        match request.decide(read.value.as_ref()) {
            Reserved::Granted { .. } => {
                let problem =
                    "the row changed meanwhile, or a trigger or policy hides it from UPDATE";
                Err(target.error(ErrorKind::Unavailable, problem))
            }
            refusal => Ok(Reply::new(refusal, read.witness)),
        }
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        let Shared { target, connection } = &*self.0;
        let audit = |session: Arc<Session>| async move {
            let mut findings = Vec::new();
            // One at a time, so that a view that is closed to this role hides only its own check.
            for check in audit::checks(&target.table, target.options.durability) {
                match session.ask(target, std::slice::from_ref(&check)).await {
                    Ok(found) => findings.extend(found),
                    Err(error) if error.is_retryable() => return Err(error.with_context(target)),
                    Err(error) => findings.push(Finding::new(
                        format!("could not check {}: {}", check.subject, error.problem()),
                        "let the role read that, or check it by hand",
                    )),
                }
            }
            let name_server =
                |it: Finding| Finding::new(format!("{target}: {}", it.problem), it.fix);
            Ok(findings.into_iter().map(name_server).collect())
        };
        connection
            .call(target, || Session::open(target), audit)
            .await
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgresStore({})", self.0.target)
    }
}

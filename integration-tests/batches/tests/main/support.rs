//! A database of each kind, and ways to look into it.

use std::sync::{Arc, Mutex};

use id_core::{HiLo, MemoryStore};
use integration_tests::{MySql, Postgres};
use sea_orm::{ConnectionTrait, Database, DatabaseConnection, DbBackend, Statement};
use tempfile::TempDir;

pub type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Makes three tests of each of these functions, which take a [`Shop`].
macro_rules! on_each_server {
    ($($test:ident),* $(,)?) => {
        on_each_server!(@ on_postgres, Postgres, $($test),*);
        on_each_server!(@ on_mysql, MySql, $($test),*);
        on_each_server!(@ on_sqlite, Sqlite, $($test),*);
    };
    (@ $module:ident, $backend:ident, $($test:ident),*) => {
        mod $module {$(
            #[tokio::test]
            async fn $test() -> crate::support::Outcome {
                super::$test(&crate::support::Shop::open(sea_orm::DbBackend::$backend).await).await
            }
        )*}
    };
}

/// An entity with no relations and no hooks.
macro_rules! entity {
    ($module:ident, $table:literal, { $($fields:tt)* }) => {
        pub mod $module {
            use sea_orm::entity::prelude::*;

            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model { $($fields)* }

            #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}
        }
    };
}

pub enum Server {
    Postgres(Postgres),
    MySql(MySql),
    Sqlite(TempDir),
}

/// A server of its own, with the tables of orders and lines.
pub struct Shop {
    pub db: DatabaseConnection,
    pub backend: DbBackend,
    pub url: String,
    pub server: Server,
    statements: Arc<Mutex<Vec<String>>>,
}

impl Shop {
    pub async fn open(backend: DbBackend) -> Self {
        Self::on(match backend {
            DbBackend::Postgres => Server::Postgres(Postgres::start("")),
            DbBackend::MySql => Server::MySql(MySql::start("")),
            _ => Server::Sqlite(TempDir::new().unwrap()),
        })
        .await
    }

    pub async fn on(server: Server) -> Self {
        let url = match &server {
            Server::Postgres(server) => server.url(),
            Server::MySql(server) => server.url(),
            Server::Sqlite(folder) => {
                format!("sqlite:{}/shop.db?mode=rwc", folder.path().display())
            }
        };
        let mut db = Database::connect(&url).await.unwrap();
        let statements = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&statements);
        db.set_metric_callback(move |info| log.lock().unwrap().push(info.statement.sql.clone()));
        let backend = db.get_database_backend();
        let shop = Self {
            db,
            backend,
            url,
            server,
            statements,
        };
        shop.run(&batches::schema(backend)).await;
        shop
    }

    /// The one of these three that is for this server.
    pub fn pick<T>(&self, postgres: T, mysql: T, sqlite: T) -> T {
        match self.backend {
            DbBackend::Postgres => postgres,
            DbBackend::MySql => mysql,
            _ => sqlite,
        }
    }

    /// `KEY_COLUMN` stands for a primary key that the server numbers.
    pub async fn run(&self, statements: &str) {
        let statements = statements.replace("KEY_COLUMN", batches::numbered_key(self.backend));
        self.db.execute_unprepared(&statements).await.unwrap();
    }

    pub async fn numbers(&self, query: &str) -> Vec<i64> {
        let rows = self
            .db
            .query_all_raw(Statement::from_string(self.backend, query))
            .await;
        Vec::from_iter(
            rows.unwrap()
                .iter()
                .map(|row| row.try_get_by_index::<i64>(0).unwrap()),
        )
    }

    pub async fn count(&self, rows: &str) -> i64 {
        self.numbers(&format!("SELECT count(*) FROM {rows}")).await[0]
    }

    /// The statements that were sent since the last call, but for `BEGIN` and `COMMIT`.
    pub fn take_statements(&self) -> Vec<String> {
        std::mem::take(&mut self.statements.lock().unwrap())
    }

    pub fn take_inserts(&self) -> usize {
        let statements = self.take_statements();
        statements
            .iter()
            .filter(|sql| sql.starts_with("INSERT"))
            .count()
    }
}

pub async fn hilo() -> HiLo {
    HiLo::create(MemoryStore::new(), "keys").await.unwrap()
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, sea_orm::DbErr>, words: &[&str]) {
    let text = outcome.unwrap_err().to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}

//! An empty, trusted store of each kind.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use id_core::{HiSource, MemoryStore};

use crate::process::Folder;
use crate::{BlockingMap, Cluster, MySql, PgBouncer, Postgres, Redis, SQLX, Sentinel, connect_any};

// One server of each kind for a whole run. Each place has its own prefix or table there.
static REDIS: LazyLock<Redis> = LazyLock::new(Redis::durable);
static SENTINEL: LazyLock<Sentinel> = LazyLock::new(|| Sentinel::start(60_000));
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(""));
static POSTGRES: LazyLock<Postgres> = LazyLock::new(|| Postgres::start(""));
static PGBOUNCER: LazyLock<PgBouncer> = LazyLock::new(|| PgBouncer::start(&POSTGRES));
static MYSQL: LazyLock<MySql> = LazyLock::new(|| MySql::start(""));

/// Every kind of store that the shared tests run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Backend {
    Memory,
    Sqlite,
    Redis,
    Sentinel,
    Cluster,
    Postgres,
    PgBouncer,
    Sqlx,
    SqlxPgBouncer,
    MySql,
    Blocking,
}

impl Backend {
    /// A place of this kind that holds nothing yet: no file, no table, no key.
    pub fn place(self) -> Place {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        // A long timeout, since a loaded machine is not what these tests are about.
        let options = "timeout_ms=30000";
        let redis = |url| {
            Kind::Url(
                format!("{url}?{options}&durability=trusted&prefix=t{number}:"),
                None,
            )
        };
        let sql = |url| Kind::Url(format!("{url}?{options}&table=t{number}"), None);
        let kind = match self {
            Self::Memory => Kind::Shared(Arc::new(MemoryStore::new())),
            Self::Blocking => {
                let store = id_sync::Store::from_blocking(BlockingMap::default());
                Kind::Shared(Arc::new(store.unwrap()))
            }
            Self::Sqlite => {
                let folder = Folder::new();
                let url = format!("sqlite:{}?mode=rwc", folder.join("ids.db").display());
                Kind::Url(url, Some(folder))
            }
            Self::Redis => redis(REDIS.url()),
            Self::Sentinel => redis(SENTINEL.url()),
            Self::Cluster => redis(CLUSTER.url()),
            Self::Postgres => sql(POSTGRES.url()),
            Self::PgBouncer => sql(PGBOUNCER.url()),
            Self::Sqlx => sql(format!("{SQLX}{}", POSTGRES.url())),
            Self::SqlxPgBouncer => sql(format!("{SQLX}{}", PGBOUNCER.url())),
            Self::MySql => sql(MYSQL.url()),
        };
        Place {
            backend: self,
            kind,
        }
    }
}

/// Where one test keeps its counters.
#[derive(Debug)]
pub struct Place {
    /// Its kind.
    pub backend: Backend,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Shared(Arc<dyn HiSource>),
    Url(String, #[allow(dead_code)] Option<Folder>),
}

impl Place {
    /// How another process reaches it, if one can.
    pub fn url(&self) -> Option<&str> {
        match &self.kind {
            Kind::Shared(_) => None,
            Kind::Url(url, _) => Some(url),
        }
    }

    /// A new client, with its own connection.
    pub async fn connect(&self) -> Arc<dyn HiSource> {
        match &self.kind {
            Kind::Shared(store) => Arc::clone(store),
            Kind::Url(url, _) => connect_any(url).await.unwrap(),
        }
    }
}

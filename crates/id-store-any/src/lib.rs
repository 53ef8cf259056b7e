#![doc = include_str!("../README.md")]

use std::future::ready;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use id_core::store::kit::{PlusSign, StoreOptions, read_options};
use id_core::{Durability, Error, ErrorKind, HiSource, MemoryStore, Result};

/// Each scheme's feature, whether it is on, and how its URLs start.
const BACKENDS: [(&str, bool, &str); 4] = [
    ("sqlite", cfg!(feature = "sqlite"), "sqlite:"),
    (
        "redis",
        cfg!(feature = "redis"),
        "redis[s][+sentinel|+cluster]://",
    ),
    ("postgres", cfg!(feature = "postgres"), "postgres[ql]://"),
    ("mysql", cfg!(feature = "_mysql"), "mysql://"),
];

/// Connects to the store that `url` names. Each `memory:` is a new, empty store.
///
/// # Errors
/// `InvalidInput`, saying what is accepted, for an unknown scheme or option or a scheme whose
/// feature is off. Otherwise the store's own error. No message repeats the URL.
pub fn connect(url: &str) -> impl Future<Output = Result<Arc<dyn HiSource>>> + Send + use<> {
    let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
    let scheme = scheme.to_lowercase();
    let backend = match scheme.split('+').next().unwrap_or_default() {
        "rediss" | "valkey" | "valkeys" => "redis",
        "postgresql" => "postgres",
        "mariadb" => "mysql",
        backend => backend,
    };
    match backend {
        "memory" if scheme == backend => shared(ready(memory(rest))),
        #[cfg(feature = "sqlite")]
        "sqlite" => shared(id_store_sqlite::SqliteStore::connect(url)),
        #[cfg(feature = "redis")]
        "redis" => shared(id_store_redis::RedisStore::connect(url)),
        #[cfg(feature = "postgres")]
        "postgres" => shared(id_store_postgres::PostgresStore::connect(url)),
        #[cfg(feature = "_mysql")]
        "mysql" => shared(id_store_sqlx::SqlxStore::connect_mysql(url)),
        // An unknown scheme is not named: in a mangled URL it can be a password.
        _ if BACKENDS.iter().all(|&(feature, ..)| feature != backend) => {
            refuse("its scheme is missing or unknown".into())
        }
        _ => refuse(format!(
            "it needs the `{backend}` feature of id-store-any or id-cli"
        )),
    }
}

/// `rest` follows the scheme. Colocated is accepted, so that one setting serves every environment.
fn memory(rest: &str) -> Result<MemoryStore> {
    let invalid = |problem| Err(Error::new(ErrorKind::InvalidInput, problem));
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut options = StoreOptions::new(Durability::Trusted);
    let read = |key: &str, value: &str| Ok(key == "durability" && options.read(key, value)?);
    if !matches!(path, "" | "//") {
        return invalid("`memory:` takes no path");
    }
    read_options(query, PlusSign::Space, "durability", read)?;
    if options.durability == Durability::Guarded {
        return invalid("the durability of `memory:` is always trusted");
    }
    Ok(MemoryStore::new())
}

type Connecting = BoxFuture<'static, Result<Arc<dyn HiSource>>>;

fn shared(
    store: impl Future<Output = Result<impl HiSource + 'static>> + Send + 'static,
) -> Connecting {
    Box::pin(async { Ok(Arc::new(store.await?) as _) })
}

fn refuse(problem: String) -> Connecting {
    let enabled = BACKENDS.iter().filter(|(_, on, _)| *on);
    let accepted: String = enabled.map(|(.., start)| format!(", {start}")).collect();
    let error = Error::new(ErrorKind::InvalidInput, format!("bad store URL: {problem}"));
    Box::pin(ready(Err(
        error.with_remedy(format!("this program accepts memory:{accepted}"))
    )))
}

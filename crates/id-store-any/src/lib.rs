#![doc = include_str!("../README.md")]

use std::future::ready;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use id_core::{Error, ErrorKind, HiSource, MemoryStore, Result};

/// Each scheme's feature, whether it is on, and how its URLs start.
const BACKENDS: [(&str, bool, &str); 3] = [
    ("sqlite", cfg!(feature = "sqlite"), "sqlite:"),
    (
        "redis",
        cfg!(feature = "redis"),
        "redis[s][+sentinel|+cluster]://",
    ),
    ("postgres", cfg!(feature = "postgres"), "postgres[ql]://"),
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
        "rediss" | "valkey" | "valkeys" | "unix" => "redis",
        "postgresql" => "postgres",
        backend => backend,
    };
    match backend {
        "memory" if scheme == backend && matches!(rest, "" | "//") => {
            shared(ready(Ok(MemoryStore::new())))
        }
        "memory" => refuse("`memory:` takes no path and no option".into()),
        #[cfg(feature = "sqlite")]
        "sqlite" => shared(id_store_sqlite::SqliteStore::connect(url)),
        #[cfg(feature = "redis")]
        "redis" => shared(id_store_redis::RedisStore::connect(url)),
        #[cfg(feature = "postgres")]
        "postgres" => shared(id_store_postgres::PostgresStore::connect(url)),
        // An unknown scheme is not named: in a mangled URL it can be a password.
        _ => refuse(
            match BACKENDS.iter().any(|&(feature, ..)| feature == backend) {
                true => format!("it needs the `{backend}` feature of id-store-any"),
                false => "its scheme is missing or unknown".into(),
            },
        ),
    }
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
    let message = format!("bad store URL: {problem}; this program accepts memory:{accepted}");
    Box::pin(ready(Err(Error::new(ErrorKind::InvalidInput, message))))
}

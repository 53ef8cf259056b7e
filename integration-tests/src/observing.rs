//! A seed that a failed test shows, and the warnings that a test causes.

use std::fs;

use tempfile::NamedTempFile;

/// `SEED` from the environment, or a fixed one. A failed test shows what this prints.
pub fn seeded() -> fastrand::Rng {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

/// The warnings that this thread logs during `work`.
pub async fn warnings(work: impl Future) -> String {
    let log = NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    let _guard =
        tracing::subscriber::set_default(subscriber.with_writer(log.reopen().unwrap()).finish());
    // With only one subscriber alive, tracing would cache another thread's lack of interest.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    work.await;
    fs::read_to_string(log.path()).unwrap()
}

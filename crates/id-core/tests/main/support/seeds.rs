//! Seeded runs that can be repeated.

use std::ops::Range;

use tokio::runtime::{Builder, Runtime};

/// The one seed in `SIM_SEED`, or else as many as `SIM_SEEDS` says, or else 1,000.
pub fn seeds() -> Range<u64> {
    let number = |name| {
        let text = std::env::var(name).ok()?;
        let number = text.parse::<u64>();
        Some(number.unwrap_or_else(|_| panic!("{name} must be a number, not {text:?}")))
    };
    match number("SIM_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("SIM_SEEDS").unwrap_or(1000).max(1),
    }
}

/// Seeds this thread's `fastrand`, which the library uses too, and prints the seed on a panic.
pub struct Seed(u64);

impl Seed {
    pub fn plant(seed: u64) -> Self {
        fastrand::seed(seed);
        Self(seed)
    }
}

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("repeat this with SIM_SEED={}", self.0);
        }
    }
}

pub fn paused_runtime() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap()
}

//! One lone reservation, against the same program built on the released code.

use std::process::Command;
use std::time::Duration;

use integration_tests::{Postgres, Redis};

use crate::child::Conversation;
use crate::harness::Bench;
use crate::report::Target::AtMost;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub fn run(bench: &mut Bench) {
    let built = Command::new(format!("{ROOT}/scripts/build-released"))
        .arg("lone")
        .status();
    assert!(built.unwrap().success());
    let folder = tempfile::tempdir().unwrap();
    let (durable, forgetful, postgres) = (Redis::durable(), Redis::start(""), Postgres::start(""));
    for (store, url) in [
        (
            "SQLite",
            format!("sqlite:{}/ids.db?mode=rwc", folder.path().display()),
        ),
        (
            "trusted Redis",
            format!("{}?durability=trusted", durable.url()),
        ),
        ("guarded Redis", forgetful.url()),
        ("trusted PostgreSQL", postgres.url()),
        (
            "guarded PostgreSQL",
            format!("{}?durability=guarded", postgres.url()),
        ),
    ] {
        let timer = |program: &str| {
            let mut process = Conversation::start(Command::new(program).arg(&url));
            move |count| {
                process.ask(count);
                Duration::from_nanos(process.answer()[0] as u64)
            }
        };
        let mut released = timer(&format!("{ROOT}/target/released/bin/lone"));
        // It must have set up the store before the other one starts.
        released(1);
        let work = format!("One lone reservation on {store}");
        let times = bench.race(&work, timer(env!("CARGO_BIN_EXE_lone")), released);
        bench
            .report
            .cost(&work, times, "version 0.1.0", AtMost(1.0));
    }
}

//! Runs the examples as processes. `cargo test` builds them first, unless it is told a target.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use integration_tests::Backend;
use tempfile::TempDir;

fn example(name: &str, folder: &TempDir, store: Option<&str>) -> Command {
    let this = std::env::current_exe().unwrap();
    let program = this
        .parent()
        .and_then(Path::parent)
        .unwrap()
        .join("examples")
        .join(name);
    assert!(program.exists(), "run `cargo build --examples` first");
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
        .env_remove("ID_STORE")
        .envs(store.map(|url| ("ID_STORE", url)));
    command
}

fn printed(child: std::io::Result<Child>) -> String {
    let output = child.unwrap().wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn orders_runs_twice_at_once_on_a_fresh_folder_and_then_on_each_store() {
    let folder = TempDir::new().unwrap();
    let start = |store| example("orders", &folder, store).spawn();
    for output in [start(None), start(None)].map(printed) {
        assert!(output.contains("1000 orders and 5000 lines"), "{output}");
    }
    use Backend::*;
    let places = [Sqlite, Redis, Sentinel, Cluster, Postgres, PgBouncer].map(Backend::place);
    let guarded = integration_tests::Redis::start("");
    let guarded = guarded.url();
    let urls =
        places
            .iter()
            .map(|place| place.url())
            .chain([Some("memory:"), Some(&guarded), None]);
    for (runs, url) in (3..).zip(urls) {
        let output = printed(example("orders", &folder, url).spawn());
        assert!(
            output.ends_with(&format!("now has {runs}000 orders\n")),
            "{url:?}: {output}"
        );
    }
}

#[test]
fn the_importer_imports() {
    let folder = TempDir::new().unwrap();
    let place = Backend::Postgres.place();
    let names = folder.path().join("names.txt");
    fs::write(&names, "Acme Ltd\r\n\n".repeat(5000)).unwrap();
    for _ in 0..2 {
        let mut importer = example("importer", &folder, place.url());
        let output = printed(importer.stdin(File::open(&names).unwrap()).spawn());
        assert_eq!(output, "imported 5000 customers\n");
    }
}

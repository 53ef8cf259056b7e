//! `keys`, on real servers.

mod agreement;
#[cfg(feature = "mysql")]
mod mysql;
mod postgres;
mod raising;
mod shapes;

use serde_json::Value;

use crate::Shell;

const RAISE: [&str; 2] = ["--raise", "--yes"];

/// The rows that `keys` prints with these options. The exit status must agree with their states.
#[track_caller]
fn rows(url: &str, options: &[&str]) -> Vec<Value> {
    let shell = Shell::new(Some(url));
    let output = shell.command("keys --json").args(options).output().unwrap();
    let rows: Vec<Value> =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let is_sound = |row: &Value| row["state"] == "ready" || row["state"] == "unchecked";
    let is_ready = rows.iter().all(is_sound);
    assert_eq!(
        output.status.code(),
        Some(i32::from(!is_ready)),
        "{output:?}"
    );
    rows
}

/// A line for each row, with these fields and a space between them.
fn summary(rows: &[Value], fields: &str) -> Vec<String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or(value.to_string().replace("null", "-"), String::from)
    };
    let line =
        |row: &Value| Vec::from_iter(fields.split(' ').map(|field| text(&row[field]))).join(" ");
    rows.iter().map(line).collect()
}

#[track_caller]
fn assert_row(rows: &[Value], table: &str, state: &str, words: &str) {
    let row = rows.iter().find(|row| row["table"] == table).unwrap();
    let note = row["note"].as_str().unwrap_or_default();
    assert!(row["state"] == state && note.contains(words), "{row}");
}

/// The statements that a row's note gives for the counter's owner.
fn owners_sql(row: &Value) -> &str {
    let note = row["note"].as_str().unwrap();
    note.split_once("can run: ")
        .unwrap_or_else(|| panic!("{note}"))
        .1
}

#[test]
fn other_stores_say_why_there_is_nothing_to_check() {
    let shell = Shell::new(None);
    shell.fails("keys", 1, "nothing to check on SQLite");
    let port = integration_tests::Port::reserve();
    let keys_at = |scheme: &str| format!("keys --store {scheme}://app:hunter2@127.0.0.1:{port}");
    shell.fails(&keys_at("redis"), 1, "nothing to check on Redis");
    shell.fails(&keys_at("postgres"), 1, &format!("127.0.0.1:{port}"));
    shell.fails("keys --yes", 2, "--raise");
    shell.fails("keys --warn-at 101", 2, "0 to 100");
    assert_eq!(shell.files(), [""; 0]);
}

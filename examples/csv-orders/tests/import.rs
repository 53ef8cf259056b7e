//! Runs the example as a user would.

use std::fs;
use std::path::Path;
use std::process::Command;

use integration_tests::{MySql, Postgres};
use tempfile::TempDir;

const SAMPLE: &str = include_str!("../orders.csv");
const LINES: &str = "SELECT concat(reference, ' ', customer, ' ', item, ' ', quantity) \
    FROM imported_lines JOIN imported_orders ON order_id = imported_orders.id ORDER BY imported_lines.id";
const STORED: &str = "A-1001 Acme tea 2\nA-1001 Acme milk 1\nA-1002 Bolt, Nut & Co. rice 10\n\
    A-1003 Café Zoë salt 1\nA-1002 Bolt, Nut & Co. oil 3\nA-1003 Café Zoë tea 4";

/// What it prints, if it succeeds or if it fails.
fn import(folder: &Path, text: Option<&str>, url: Option<&str>) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_csv-orders"));
    command
        .current_dir(folder)
        .env_remove("DATABASE_URL")
        .envs(url.map(|url| ("DATABASE_URL", url)));
    if let Some(text) = text {
        fs::write(folder.join("given.csv"), text).unwrap();
        command.arg("given.csv");
    }
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() {
        Ok(printed)
    } else {
        Err(printed)
    }
}

fn stored_in(folder: &Path) -> String {
    let database = rusqlite::Connection::open(folder.join("imported.db")).unwrap();
    let mut query = database.prepare(LINES).unwrap();
    let lines = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
    Vec::from_iter(lines.map(Result::unwrap)).join("\n")
}

#[test]
fn it_imports_into_sqlite_or_the_database_of_the_environment() {
    let (folder, postgres, mysql) = (
        TempDir::new().unwrap(),
        Postgres::start(""),
        MySql::start("--character-set-server=utf8mb4"),
    );
    for url in [None, Some(postgres.url()), Some(mysql.url())] {
        assert_eq!(
            import(folder.path(), None, url.as_deref()).unwrap(),
            "imported 3 orders with 6 lines\n"
        );
    }
    assert_eq!(
        [
            stored_in(folder.path()),
            postgres.sql(LINES),
            mysql.sql(LINES)
        ],
        [STORED; 3]
    );
}

#[test]
fn a_file_from_a_spreadsheet_gives_the_same_rows() {
    let folder = TempDir::new().unwrap();
    let rows = SAMPLE
        .replace(',', ";")
        .replace("Bolt;", "Bolt,")
        .replace("order;", " Order ;");
    let saved = format!("\u{feff}Orders of March\n\n{rows};;;\n").replace('\n', "\r\n");
    import(folder.path(), Some(&saved), None).unwrap();
    assert_eq!(stored_in(folder.path()), STORED);
}

#[test]
fn bad_input_is_named_and_nothing_is_imported() {
    let folder = TempDir::new().unwrap();
    for (last_row, cause) in [
        (
            "A-1001,Bolt,tea,1",
            "line 8: the order \"A-1001\" has another customer on line 2",
        ),
        (
            "A-1004,Acme,tea,1.5",
            "line 8: the quantity \"1.5\" is not a whole number",
        ),
        ("\r\n\r\nA-1004,Acme,tea", "line 10 has no quantity"),
        (
            "A-1004,Acme,tea,1,000",
            "line 8 has more values than the header",
        ),
        (
            "A-1004,\"Acme,tea,1\nA-1005,Cog\",tea,1",
            "line 8: the customer has a line break",
        ),
    ] {
        let error =
            import(folder.path(), Some(&format!("{SAMPLE}{last_row}\n")), None).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(stored_in(folder.path()), "");
    let error = import(
        folder.path(),
        None,
        Some("oracle://app:hunter2@127.0.0.1/shop"),
    )
    .unwrap_err();
    assert!(
        error.contains("no supporting driver") && !error.contains("hunter2"),
        "{error}"
    );
}

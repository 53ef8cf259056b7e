//! Runs the tests of `examples/apart`, whose `query!` needs a database while it compiles.

use std::path::Path;
use std::process::Command;

use integration_tests::Postgres;

#[test]
fn its_tests_pass() {
    let server = Postgres::start("");
    server.sql(include_str!("../../apart/migrations/1_shop.sql"));
    let status = Command::new(env!("CARGO"))
        .arg("test")
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../apart"))
        .env("DATABASE_URL", server.url())
        .status();
    assert!(status.unwrap().success());
}

//! `keys` and `ExternalIds` see the same sequences, and the same ones as behind.

use id_core::{ErrorKind, ExternalIds, Scheme};
use id_sql::Source;
use integration_tests::{Postgres, Sources};

use super::{assert_row, rows};

#[tokio::test]
async fn behind_is_what_external_ids_draws_past_or_if_trusted_refuses() {
    let postgres = Postgres::start("");
    // The sequence's settings, its last value or the `setval` that leaves it unused, and a key.
    let cases = [
        ("", "5", 5, false),
        ("", "5", 6, true),
        ("", "5, false", 4, false),
        ("", "5, false", 5, true),
        ("INCREMENT 2", "9", 12, false),
        ("INCREMENT 2", "9", 11, true),
        ("INCREMENT 2", "10", 13, false),
        ("INCREMENT 2", "10", 12, true),
        ("INCREMENT 2", "10, false", 13, false),
        ("MAXVALUE 1000", "9", 1001, false),
        ("MAXVALUE 1000", "9", 1000, true),
    ];
    for (index, (settings, last, key, _)) in cases.iter().enumerate() {
        postgres.sql(&format!(
            "CREATE SEQUENCE s{index} {settings}; SELECT setval('s{index}', {last});
            CREATE TABLE t{index} (id int DEFAULT nextval('s{index}')); INSERT INTO t{index} VALUES ({key})"
        ));
    }
    let found = rows(&postgres.url(), &[]);
    let sources = Sources::connect(&postgres.url()).await;
    let trusted = Sources::connect(&format!("{}?durability=trusted", postgres.url())).await;
    for (index, case @ (.., key, is_behind)) in cases.into_iter().enumerate() {
        let table = format!("t{index}");
        assert_row(
            &found,
            &table,
            if is_behind { "behind" } else { "ready" },
            "",
        );
        let opened = ExternalIds::open(trusted.column(&table, "id"), Scheme::Plain).await;
        let refusal = opened.err().map(|error| error.kind());
        assert_eq!(
            refusal,
            is_behind.then_some(ErrorKind::Mismatch),
            "{case:?}"
        );
        // A thousandth of such a small sequence reaches no key.
        if is_behind && case.0 != "MAXVALUE 1000" {
            let opened = ExternalIds::open(sources.column(&table, "id"), Scheme::Plain).await;
            assert!(opened.unwrap().next_id().await.unwrap() > key, "{case:?}");
        }
    }
}

/// Opening must fail, and succeed once the command in the error's remedy has been run.
async fn first_id_after_the_remedy(url: &str, source: Source, scheme: Scheme) -> i64 {
    let error = ExternalIds::open(source.clone(), scheme).await.unwrap_err();
    let remedy = error.remedy().unwrap().split('`').nth(1);
    let command = remedy.unwrap_or_else(|| panic!("{error}"));
    let program = env!("CARGO_BIN_EXE_idctl");
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        &format!("{} --yes", command.replacen("idctl", "\"$0\"", 1)),
        program,
    ]);
    let output = shell.env("ID_STORE", url).output().unwrap();
    assert!(output.status.success(), "{command}: {output:?}");
    let ids = ExternalIds::open(source, scheme).await.unwrap();
    ids.next_id().await.unwrap()
}

#[tokio::test]
async fn the_remedy_of_each_refusal_works() {
    let postgres = Postgres::start("");
    postgres.sql(
        r#"CREATE TABLE owned (id bigserial); ALTER TABLE owned ALTER id DROP DEFAULT;
        CREATE SEQUENCE by_text; CREATE TABLE spelt (id int DEFAULT nextval('by_text'::text));
        CREATE SEQUENCE by_cast; CREATE TABLE casted (id int DEFAULT nextval('by_cast')::int);
        INSERT INTO owned VALUES (337); INSERT INTO spelt VALUES (337); INSERT INTO casted VALUES (337);
        CREATE SCHEMA "it's $HOME"; SET search_path = "it's $HOME";
        CREATE SEQUENCE "-my ids"; CREATE TABLE "My; Rows" (no int); INSERT INTO "My; Rows" VALUES (337);
        RESET search_path;
        CREATE SEQUENCE pool INCREMENT 50; CREATE TABLE pooled (id bigint PRIMARY KEY);
        SELECT setval('pool', 101); INSERT INTO pooled VALUES (337);
        CREATE TABLE imported (id smallserial); INSERT INTO imported SELECT generate_series(1, 337)"#,
    );
    let url = postgres.url();
    let store = Sources::connect(&url).await;
    let trusted = Sources::connect(&format!("{url}?durability=trusted")).await;
    let quoted = store.sequence("-my ids").schema("it's $HOME");
    for (source, scheme) in [
        (trusted.column("owned", "id"), Scheme::Plain),
        (trusted.column("spelt", "id"), Scheme::Plain),
        (trusted.column("casted", "id"), Scheme::Plain),
        (quoted.keys("My; Rows", "no"), Scheme::Plain),
        (
            store.sequence("pool").keys("pooled", "id"),
            Scheme::Pooled(50),
        ),
        (store.column("imported", "id"), Scheme::Plain),
    ] {
        assert!(first_id_after_the_remedy(&url, source, scheme).await > 337);
    }
}

#[tokio::test]
async fn a_key_that_only_limits_a_sequence_is_where_a_handle_ends() {
    let postgres = Postgres::start("");
    postgres.sql(
        "CREATE TABLE plain (id smallserial); INSERT INTO plain VALUES (DEFAULT), (1000);
        CREATE TABLE restarted (id smallserial); INSERT INTO restarted VALUES (1), (1000);
        ALTER SEQUENCE restarted_id_seq RESTART 5;
        CREATE SEQUENCE pool INCREMENT 50; CREATE TABLE pooled (id smallint DEFAULT nextval('pool'));
        INSERT INTO pooled VALUES (DEFAULT), (2), (1001)",
    );
    let url = postgres.url();
    let found = rows(&url, &[]);
    let trusted = Sources::connect(&format!("{url}?durability=trusted")).await;
    for (table, scheme, key) in [
        ("plain", Scheme::Plain, 1000),
        ("restarted", Scheme::Plain, 1000),
        ("pooled", Scheme::Pooled(50), 1001),
    ] {
        assert_row(&found, table, "ready", &format!("limited by the key {key}"));
        let ids = ExternalIds::open(trusted.column(table, "id"), scheme).await;
        let ids = ids.unwrap();
        let mut last = 0;
        let end = loop {
            match ids.next_id().await {
                Ok(id) => last = id,
                Err(error) => break error,
            }
            assert!(last < key, "{table}");
        };
        assert_eq!(end.kind(), ErrorKind::Exhausted, "{end}");
        assert!(last > 900, "{table}: {last}");
    }
}

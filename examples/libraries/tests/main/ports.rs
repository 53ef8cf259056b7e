//! Rust and the three ports against `ports/vectors.json`, and against each other.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use id_types::{PublicId, Secret};
use integration_tests::{Postgres, compile_typescript, output, seeded};
use serde::{Deserialize, Serialize};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use crate::{ORDER_1, Order, SECRET};

#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
enum Work {
    Hide(String),
    Reveal(String),
}

#[derive(Debug, Serialize)]
struct Call {
    secret: String,
    prefix: String,
    #[serde(flatten)]
    work: Work,
}

/// A text or a number, or an error's words.
type Answer = Result<String, String>;

#[derive(Deserialize)]
struct Vector {
    secret: String,
    prefix: String,
    text: String,
    #[serde(alias = "number", alias = "error")]
    expected: String,
}

#[derive(Deserialize)]
struct Vectors {
    pairs: Vec<Vector>,
    accepted: Vec<Vector>,
    refused: Vec<Vector>,
}

fn call(secret: &str, prefix: &str, work: Work) -> Call {
    Call {
        secret: secret.into(),
        prefix: prefix.into(),
        work,
    }
}

fn in_rust(call: &Call) -> Answer {
    let answer = || -> anyhow::Result<String> {
        let secret = Secret::new(&call.secret)?;
        secret.hide(&call.prefix, 0)?;
        Ok(match &call.work {
            Work::Hide(number) => secret.hide(&call.prefix, number.parse()?)?,
            Work::Reveal(text) if call.prefix == "ord" => secret
                .reveal(&text.parse::<PublicId<Order>>()?.to_string())?
                .to_string(),
            Work::Reveal(text) => secret.reveal(text)?.to_string(),
        })
    };
    answer().map_err(|error| error.to_string())
}

/// The vectors, then random numbers and typing errors with what Rust makes of them.
fn cases() -> Vec<(Call, Answer)> {
    let vectors: Vectors =
        serde_json::from_str(include_str!("../../../../ports/vectors.json")).unwrap();
    let mut cases = Vec::new();
    for pair in &vectors.pairs {
        let hide = call(
            &pair.secret,
            &pair.prefix,
            Work::Hide(pair.expected.clone()),
        );
        cases.push((hide, Ok(pair.text.clone())));
    }
    let reveal = |vector: &Vector| {
        call(
            &vector.secret,
            &vector.prefix,
            Work::Reveal(vector.text.clone()),
        )
    };
    let read = vectors.pairs.iter().chain(&vectors.accepted);
    cases.extend(read.map(|vector| (reveal(vector), Ok(vector.expected.clone()))));
    cases.extend(
        (vectors.refused.iter()).map(|vector| (reveal(vector), Err(vector.expected.clone()))),
    );

    let mut rng = seeded();
    let mut calls = vec![call(SECRET, "ord", Work::Reveal(" ".repeat(1 << 20) + "a"))];
    for _ in 0..300 {
        let secret = String::from_iter((0..rng.usize(16..150)).map(|_| rng.char(' '..='я')));
        calls.push(call(
            &secret,
            "ord",
            Work::Hide((rng.i64(..) >> rng.u32(..64)).to_string()),
        ));
        let mut text = Vec::from_iter(ORDER_1.chars());
        text[rng.usize(..ORDER_1.len())] = rng.char('\u{1}'..='\u{a0}');
        calls.push(call(&secret, "ord", Work::Reveal(String::from_iter(text))));
    }
    cases.extend(calls.into_iter().map(|call| {
        let answer = in_rust(&call);
        (call, answer)
    }));
    cases
}

fn check(cases: &[(Call, Answer)], answers: Vec<Answer>) {
    assert_eq!(answers.len(), cases.len());
    for ((call, expected), answer) in cases.iter().zip(answers) {
        match (expected, &answer) {
            (Err(cause), Err(error)) => {
                assert!(error.contains(cause), "{call:?}: {error}");
                assert!(
                    call.secret.is_empty() || !error.contains(&call.secret),
                    "{error}"
                );
            }
            _ => assert_eq!(&answer, expected, "{call:?}"),
        }
    }
}

/// A project into which a port was copied, and the program there that calls it.
fn project(extension: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    for file in ["../../ports/public_ids", "tests/run_port"] {
        let from = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("{file}.{extension}"));
        fs::copy(&from, folder.path().join(from.file_name().unwrap())).unwrap();
    }
    let program = folder.path().join(format!("run_port.{extension}"));
    (folder, program)
}

fn check_program(interpreter: &str, program: PathBuf) {
    let mut cases = cases();
    for too_large in ["9223372036854775808", "-9223372036854775809"] {
        cases.push((
            call(SECRET, "ord", Work::Hide(too_large.into())),
            Err("a signed 64-bit number".into()),
        ));
    }
    let calls = Vec::from_iter(cases.iter().map(|(call, _)| call));
    let file = program.with_file_name("calls.json");
    fs::write(&file, serde_json::to_string(&calls).unwrap()).unwrap();
    let answers = output(Command::new(interpreter).args([program, file]));
    check(&cases, serde_json::from_str(&answers).unwrap());
}

#[test]
fn rust() {
    let cases = cases();
    check(
        &cases,
        cases.iter().map(|(call, _)| in_rust(call)).collect(),
    );
}

#[test]
fn python() {
    let (_folder, program) = project("py");
    check_program("python3", program);
}

#[test]
fn typescript() {
    let (_folder, program) = project("ts");
    compile_typescript(&program);
    check_program("node", program.with_extension("js"));
}

async fn in_sql(connection: &mut PgConnection, call: &Call) -> sqlx::Result<String> {
    let set_secret = sqlx::query("SELECT public_ids.set_secret($1)");
    set_secret
        .bind(&call.secret)
        .execute(&mut *connection)
        .await?;
    // Turkish has a small I with no dot, and this collation is refused by a regular expression.
    let (select, argument) = match &call.work {
        Work::Hide(number) => (
            "SELECT public_ids.hide($1 COLLATE turkish, $2::bigint)",
            number,
        ),
        Work::Reveal(text) => (
            "SELECT public_ids.reveal($1, $2 COLLATE turkish)::text",
            text,
        ),
    };
    sqlx::query_scalar(select)
        .bind(&call.prefix)
        .bind(argument)
        .fetch_one(connection)
        .await
}

#[tokio::test]
async fn sql() {
    let server = Postgres::start("synchronous_commit = off");
    server.sql(include_str!("../../../../ports/public_ids.sql"));
    server.sql("CREATE COLLATION turkish (provider = icu, locale = 'tr-u-ks-level1', deterministic = false)");
    let mut connection = PgConnection::connect(&server.url()).await.unwrap();
    let cases = cases();
    let mut answers = Vec::new();
    for (call, _) in &cases {
        answers.push(
            in_sql(&mut connection, call)
                .await
                .map_err(|error| error.to_string()),
        );
    }
    check(&cases, answers);
}

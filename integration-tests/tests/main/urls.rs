//! URLs as people type them. `HOST` stands for a port of ours.

use id_core::ErrorKind::InvalidInput;
use integration_tests::{Port, Postgres, Redis};
use tempfile::TempDir;

use crate::support::{first_id, refuses};

#[tokio::test]
async fn a_bad_url_says_what_is_accepted_and_hides_its_password() {
    let port = Port::reserve();
    let long = format!("postgres://HOST?table={}", "t".repeat(64));
    for (url, says) in [
        ("", "accepts memory:, sqlite:, redis"),
        ("ids.db", "missing or unknown"),
        ("oracle://app:hunter2@HOST", "postgres[ql]://"),
        ("hunter2:x@HOST", "missing or unknown"),
        ("memory:x", "no path"),
        ("memory:?durability=guarded", "always trusted"),
        ("memory:?timeout_ms=5", "durability"),
        ("sqlite:", "path"),
        ("sqlite::memory:", "memory:"),
        ("sqlite:x.db?cache=shared", "mode, durability"),
        ("sqlite:x.db?mode=ro", "rw, rwc"),
        ("sqlite:x.db?durability=guarded", "always trusted"),
        ("redis:HOST", "SCHEME://"),
        ("redis://", "host"),
        ("redis://app:hunter2", "port"),
        ("redis+ring://:hunter2@HOST", "redis+cluster"),
        ("redis://:hunter2@HOST,HOST", "several hosts"),
        ("redis://:12/hunter2@HOST", "percent-encode"),
        ("redis://:hunter2@HOST/one", "number"),
        ("redis://HOST?password=hunter2", "prefix, durability"),
        ("redis://HOST?cacert=ca.pem", "with TLS"),
        ("redis://HOST?prefix={a}", "braces"),
        ("redis://HOST?durability=safe", "trusted, guarded"),
        ("redis://HOST?timeout_ms=0", "timeout_ms"),
        ("redis+cluster://HOST/1", "database 0"),
        ("redis+sentinel://HOST", "MASTER_NAME"),
        (
            "redis+sentinel://HOST/ids?sentinel_password=a&hunter2",
            "unknown option",
        ),
        ("postgres://", "no host"),
        ("postgres://app:hunter2", "port"),
        ("postgres://app:12?hunter2@HOST", "percent-encode"),
        ("postgres://app:hunter2@HOST?tabel=x", "schema, table"),
        ("postgres://HOST?password=a&hunter2=b", "unknown option"),
        ("postgres://HOST/db&password=hunter2", "put ?"),
        ("postgres://HOST?user=app?Password=hunter2", "put ?"),
        (
            "redis+sentinel://HOST/ids&sentinel_password=hunter2",
            "put ?",
        ),
        ("postgres://HOST?port=1,2", "hosts, addresses and ports"),
        ("postgres://HOST?sslmode=always", "verify-full"),
        ("postgres://HOST?sslmode=verify-ca", "sslrootcert"),
        ("postgres://HOST?keepalives=often", "keepalives"),
        ("mysql://app:hunter2@HOST?tabel=x", "accept_risk"),
        (&long, "63 bytes"),
    ] {
        refuses(
            &url.replace("HOST", &format!("127.0.0.1:{port}")),
            InvalidInput,
            &[says],
        )
        .await;
    }
}

#[tokio::test]
async fn letter_case_and_spaces_make_no_difference() {
    let (folder, redis, postgres) = (
        TempDir::new().unwrap(),
        Redis::durable(),
        Postgres::start(""),
    );
    let file = folder.path().join("my ids.db").display().to_string();
    for (clean, typed) in [
        (
            format!("sqlite:{}?mode=rwc", file.replace(' ', "%20")),
            format!(" SQLite://{file}?Mode=RW\r\n"),
        ),
        (
            format!("{}?durability=trusted", redis.url()),
            format!(
                " REDIS://127.0.0.1:{}/0/?Durability=Trusted&\r\n",
                redis.port()
            ),
        ),
        (
            postgres.url(),
            format!(
                " PostgreSQL://admin@127.0.0.1:{}/postgres?SSLMode=Disable&\r\n",
                postgres.port()
            ),
        ),
    ] {
        assert_eq!(
            (
                first_id(&clean).await.unwrap(),
                first_id(&typed).await.unwrap()
            ),
            (1, 2)
        );
    }
    for url in [
        " Memory: ",
        "memory:?durability=colocated",
        "memory://?Durability=Trusted",
    ] {
        assert_eq!(first_id(url).await.unwrap(), 1);
    }
}

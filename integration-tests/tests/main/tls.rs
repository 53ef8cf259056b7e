//! TLS against real servers.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use id_core::ErrorKind::{InvalidInput, Refused};
use id_store_redis::RedisStore;
use id_store_sqlx::SqlxStore;
use integration_tests::{MySql, Port, Postgres, Redis, SQLX, Sentinel, wait_until};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::support::{connect, fails, first_id, refuses};

/// An authority's `ca.pem`, and `server.crt` with `server.key` for 127.0.0.1.
struct Certificates(TempDir);

impl Certificates {
    fn new() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority
            .distinguished_name
            .push(DnType::CommonName, "test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let server = CertificateParams::new(["127.0.0.1".into()]);
        let key = KeyPair::generate().unwrap();
        let server = server.unwrap().signed_by(&key, &authority).unwrap();
        let certificates = Self(TempDir::new().unwrap());
        fs::write(certificates.path("ca.pem"), authority.pem()).unwrap();
        fs::write(certificates.path("server.crt"), server.pem()).unwrap();
        fs::write(certificates.path("server.key"), key.serialize_pem()).unwrap();
        certificates
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn redis_settings(&self) -> String {
        let [ca, certificate, key] =
            ["ca.pem", "server.crt", "server.key"].map(|file| self.path(file));
        format!(
            "tls-ca-cert-file {ca}\ntls-cert-file {certificate}\ntls-key-file {key}\n\
             tls-auth-clients no\ntls-replication yes\n"
        )
    }
}

#[tokio::test]
async fn redis_and_sentinel() {
    let (ours, theirs) = (Certificates::new(), Certificates::new());
    let (port, sentinel_port) = (Port::reserve(), Port::reserve());
    let settings = ours.redis_settings();
    let _redis = Redis::start(&format!(
        "{settings}port 0\ntls-port {port}\nrequirepass hunter2"
    ));
    let _sentinel = Sentinel::alone(&format!(
        "{settings}port 0\ntls-port {sentinel_port}\n\
         sentinel monitor ids 127.0.0.1 {port} 1\nsentinel auth-pass ids hunter2"
    ));
    for url in [
        format!("rediss://:hunter2@127.0.0.1:{port}"),
        format!("rediss+sentinel://:hunter2@127.0.0.1:{sentinel_port}/ids"),
    ] {
        let with = |file: String| format!("{url}?cacert={file}");
        assert!(first_id(&with(ours.path("ca.pem"))).await.unwrap() > 0);
        refuses(
            &with(theirs.path("ca.pem")),
            Refused,
            &["127.0.0.1", "certificate"],
        )
        .await;
        refuses(&with(ours.path("typo.pem")), InvalidInput, &["typo.pem"]).await;
        assert!(first_id(&url).await.is_err());
    }
}

#[tokio::test]
async fn redis_cluster() {
    let (ours, theirs) = (Certificates::new(), Certificates::new());
    let (port, bus) = (Port::reserve(), Port::reserve());
    let node = Redis::start(&format!(
        "{}tls-port {port}\ntls-cluster yes\ncluster-enabled yes\ncluster-port {bus}\n\
         cluster-announce-ip 127.0.0.1",
        ours.redis_settings()
    ));
    node.cli("CLUSTER ADDSLOTSRANGE 0 16383");
    wait_until("the cluster is up", || {
        node.cli("CLUSTER INFO").contains("cluster_state:ok")
    });
    let url = |trusted: &Certificates| {
        format!(
            "rediss+cluster://127.0.0.1:{port}?cacert={}",
            trusted.path("ca.pem")
        )
    };
    assert!(first_id(&url(&ours)).await.unwrap() > 0);
    refuses(&url(&theirs), Refused, &["certificate"]).await;
}

#[tokio::test]
async fn postgres_honours_sslmode() {
    let (ours, theirs) = (Certificates::new(), Certificates::new());
    let read = |name| fs::read_to_string(ours.path(name)).unwrap();
    let access = "host all admin 127.0.0.1/32 trust\nhostssl all app 127.0.0.1/32 scram-sha-256";
    let (certificate, key) = (read("server.crt"), read("server.key"));
    let files = [
        ("server.crt", &*certificate),
        ("server.key", &key),
        ("pg_hba.conf", access),
    ];
    let postgres = Postgres::with_files("ssl = on", &files);
    postgres.sql("CREATE USER app SUPERUSER PASSWORD 'hunter2'");

    let (good, bad) = (ours.path("ca.pem"), theirs.path("ca.pem"));
    let port = postgres.port();
    let url = |host, options| {
        format!("postgres://app:hunter2@{host}:{port}/postgres?hostaddr=127.0.0.1&{options}")
    };
    let accepted = [
        url("127.0.0.1", String::new()),
        url(
            "127.0.0.1",
            "sslmode=require&channel_binding=require".into(),
        ),
        url(
            "other.invalid",
            format!("sslmode=verify-ca&sslrootcert={good}"),
        ),
        url(
            "127.0.0.1",
            format!("sslmode=verify-full&sslrootcert={good}"),
        ),
    ];
    for (id, url) in (1..).zip(accepted) {
        assert_eq!(first_id(&url).await.unwrap(), id);
    }
    for (host, options, cause) in [
        ("127.0.0.1", "sslmode=disable".into(), "no encryption"),
        (
            "127.0.0.1",
            format!("sslmode=require&sslrootcert={bad}"),
            "certificate",
        ),
        (
            "127.0.0.1",
            format!("sslmode=verify-ca&sslrootcert={bad}"),
            "certificate",
        ),
        (
            "other.invalid",
            format!("sslmode=verify-full&sslrootcert={good}"),
            "not valid for name",
        ),
    ] {
        refuses(&url(host, options), Refused, &[cause]).await;
    }
    assert!(
        first_id(&url("127.0.0.1", "sslmode=verify-full".into()))
            .await
            .is_err()
    );

    let plain = Postgres::start("");
    refuses(
        &format!("{}?sslmode=require", plain.url()),
        Refused,
        &["does not support TLS"],
    )
    .await;
}

#[tokio::test]
async fn postgres_keeps_to_a_root_certificate_that_is_named_with_no_mode() {
    let (ours, theirs) = (Certificates::new(), Certificates::new());
    let read = |name| fs::read_to_string(ours.path(name)).unwrap();
    let (certificate, key) = (read("server.crt"), read("server.key"));
    let files = [("server.crt", &*certificate), ("server.key", &key)];
    let (secure, plain) = (
        Postgres::with_files("ssl = on", &files),
        Postgres::start(""),
    );
    let (good, bad) = (ours.path("ca.pem"), theirs.path("ca.pem"));
    for driver in ["", SQLX] {
        let url =
            |server: &Postgres, root: &str| format!("{driver}{}?sslrootcert={root}", server.url());
        first_id(&url(&secure, &good)).await.unwrap();
        refuses(&url(&secure, &bad), Refused, &["certificate"]).await;
        refuses(
            &url(&secure, &format!("{bad}&sslmode=prefer")),
            Refused,
            &["certificate"],
        )
        .await;
        refuses(
            &url(&plain, &good),
            Refused,
            &["does not support TLS", "sslmode"],
        )
        .await;

        // A variable that is meant for other servers does not lock a local one out.
        for server in [&plain, &secure] {
            let mut drawer = Command::new(env!("CARGO_BIN_EXE_drawer"));
            drawer.args([&format!("{driver}{}", server.url()), "hilo", "--count=1"]);
            let drawer = drawer.env("PGSSLROOTCERT", &bad).output().unwrap();
            assert!(drawer.status.success(), "{drawer:?}");
        }
    }
    let ignored = connect(&format!(
        "{SQLX}{}?sslmode=require&sslrootcert={bad}",
        secure.url()
    ))
    .await;
    let findings = ignored.audit().await.unwrap();
    assert!(findings[0].problem.contains("sslrootcert is ignored"));
}

/// Runs itself again, because other tests install a provider.
#[tokio::test]
async fn redis_installs_no_provider_for_the_process() {
    if let Ok(url) = std::env::var("URL_WITH_TLS") {
        RedisStore::connect(&url).await.unwrap();
        return assert!(rustls::crypto::CryptoProvider::get_default().is_none());
    }
    let (ours, port) = (Certificates::new(), Port::reserve());
    let _redis = Redis::start(&format!("{}port 0\ntls-port {port}", ours.redis_settings()));
    let url = format!("rediss://127.0.0.1:{port}?cacert={}", ours.path("ca.pem"));
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]);
    let child = child.env("URL_WITH_TLS", url).output().unwrap();
    assert!(
        String::from_utf8_lossy(&child.stdout).contains("1 passed"),
        "{child:?}"
    );
}

#[tokio::test]
async fn mysql_keeps_to_ssl_ca_or_reports_the_mode_that_does_not() {
    let (ours, theirs) = (Certificates::new(), Certificates::new());
    let mysql = MySql::start(&format!(
        "--ssl-cert={} --ssl-key={}",
        ours.path("server.crt"),
        ours.path("server.key")
    ));
    let (good, bad) = (ours.path("ca.pem"), theirs.path("ca.pem"));
    let url = |options: &str| format!("{}?{options}", mysql.url());
    for (options, expected) in [
        (format!("ssl-ca={good}"), None),
        (
            format!("ssl-mode=required&ssl-ca={bad}"),
            Some("ssl-ca is ignored"),
        ),
        (
            format!("ssl-mode=verify_ca&ssl-ca={good}"),
            Some("public authority"),
        ),
        (format!("ssl-mode=verify_identity&ssl-ca={good}"), None),
        (format!("ssl-mode=disabled&ssl-ca={bad}"), None),
        ("ssl-mode=required".into(), None),
    ] {
        let pool = sqlx::MySqlPool::connect_lazy(&url(&options)).unwrap();
        let on_a_pool = Arc::new(SqlxStore::mysql(&pool).await.unwrap());
        for store in [connect(&url(&options)).await, on_a_pool] {
            let mut findings = store.audit().await.unwrap();
            findings.retain(|finding| finding.fix.contains("verify_identity"));
            assert_eq!(findings.len(), expected.iter().len(), "{options}");
            if let Some(words) = expected {
                assert!(findings[0].problem.contains(words), "{findings:?}");
            }
        }
    }
    let remedy = url(&format!("ssl-mode=verify_identity&ssl-ca={bad}"));
    refuses(&remedy, Refused, &["certificate"]).await;

    let with_no_mode = url(&format!("ssl-ca={bad}"));
    refuses(&with_no_mode, Refused, &["certificate", "verify_ca"]).await;
    let pool = sqlx::MySqlPool::connect(&with_no_mode).await.unwrap();
    fails(SqlxStore::mysql(&pool).await, Refused, &["certificate"]);
    // The application's own connections keep their mode.
    let _both = (pool.acquire().await.unwrap(), pool.acquire().await.unwrap());

    // What the finding says of verify_ca is true: an authority of the system's is enough.
    let drawer = Command::new(env!("CARGO_BIN_EXE_drawer"))
        .arg(url(&format!("ssl-mode=verify_ca&ssl-ca={bad}")))
        .args(["hilo", "--count=1"])
        .env("SSL_CERT_FILE", &good)
        .output()
        .unwrap();
    assert!(drawer.status.success(), "{drawer:?}");
}

/// Only MySQL, and not MariaDB, wants the password encrypted with its RSA key.
#[tokio::test]
async fn mysql_takes_a_password_without_tls() {
    let mysql = MySql::start("");
    mysql.sql("CREATE USER app IDENTIFIED BY 'hunter2'; GRANT ALL ON shop.* TO app");
    let url = mysql.url().replace("admin", "app:hunter2");
    assert_eq!(
        first_id(&format!("{url}?ssl-mode=disabled")).await.unwrap(),
        1
    );
}

/// The features of `name` that a program gets from one of our crates with `features`.
fn features_of(name: &str, package: &str, features: &str) -> Vec<String> {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--edges=normal", "--prefix=none"])
        .args(["--format={p} {f}", "--package", package])
        .args(["--features", features])
        .output()
        .unwrap();
    assert!(tree.status.success(), "{tree:?}");
    let tree = String::from_utf8(tree.stdout).unwrap();
    let line = tree
        .lines()
        .find(|line| line.starts_with(&format!("{name} v")));
    let words = line.unwrap().split([' ', ',']).skip(2);
    words.map(String::from).collect()
}

/// With two providers compiled in, a program's own `ClientConfig::builder()` panics.
#[test]
fn each_tls_feature_gives_rustls_one_provider() {
    for (package, features, provider) in [
        ("id-store-postgres", "tls", "aws_lc_rs"),
        ("id-store-postgres", "tls-ring", "ring"),
        ("id-store-redis", "tls", "aws_lc_rs"),
        ("id-store-redis", "tls-ring", "ring"),
        ("id-store-sqlx", "mysql,postgres,tls", "aws_lc_rs"),
        ("id-store-sqlx", "mysql,postgres,tls-ring", "ring"),
        ("id-store-any", "mysql", "aws_lc_rs"),
        ("id-store-any", "postgres,redis,tls", "aws_lc_rs"),
        ("id-store-any", "mysql-ring,postgres,redis,tls-ring", "ring"),
    ] {
        let mut providers = features_of("rustls", package, features);
        providers.retain(|feature| feature == "ring" || feature == "aws_lc_rs");
        assert_eq!(providers, [provider], "{package} with {features}");
    }
}

/// So that the login is guarded where only MariaDB is installed.
#[test]
fn the_mysql_feature_brings_rsa() {
    let features = features_of("sqlx-mysql", "id-store-sqlx", "mysql");
    assert!(features.contains(&"rsa".into()), "{features:?}");
}

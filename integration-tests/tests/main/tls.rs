//! TLS against real servers.

use std::fs;

use id_core::ErrorKind::{InvalidInput, Refused};
use integration_tests::{Port, Postgres, Redis, Sentinel, wait_until};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::support::{first_id, refuses};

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
        let (server, key) = (
            CertificateParams::new(["127.0.0.1".into()]),
            KeyPair::generate().unwrap(),
        );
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
        let [ca, certificate, key] = ["ca.pem", "server.crt", "server.key"].map(|it| self.path(it));
        format!(
            "tls-ca-cert-file {ca}\ntls-cert-file {certificate}\ntls-key-file {key}\n\
             tls-auth-clients no\ntls-replication yes\n"
        )
    }
}

#[tokio::test]
async fn redis_and_sentinel() {
    let (ours, theirs) = (Certificates::new(), Certificates::new());
    let (port, sentinel_port, settings) = (Port::reserve(), Port::reserve(), ours.redis_settings());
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
    let url = |it: &Certificates| {
        format!(
            "rediss+cluster://127.0.0.1:{port}?cacert={}",
            it.path("ca.pem")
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

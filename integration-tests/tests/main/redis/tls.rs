//! Certificates as people make them with openssl. redis-cli is the reference for which ones work.

use std::process::Command;

use id_core::ErrorKind::{InvalidInput, Refused, Unavailable};
use integration_tests::{Port, Redis, Sentinel, redis_program, wait_until};
use rcgen::{CertificateParams, KeyPair, date_time_ymd};
use tempfile::TempDir;

use super::{assert_says, findings};
use crate::support::{connect, fails, refuses};

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
const FOR_LOOPBACK: &str = "-addext subjectAltName=IP:127.0.0.1";
const NO_AUTHORITY: &str = "-addext basicConstraints=CA:FALSE";

/// A folder of files named `NAME.crt` and `NAME.key`.
struct Certificates(TempDir);

impl Certificates {
    /// With the authority `ca`, and `server` and `client`, which it has signed.
    fn new() -> Self {
        let files = Self(TempDir::new().unwrap());
        files.make("ca", "");
        files.make_signed("server", FOR_LOOPBACK);
        files.make_signed("client", "");
        files
    }

    fn openssl(&self, arguments: &str) {
        let mut openssl = Command::new("openssl");
        openssl
            .args(arguments.split_whitespace())
            .current_dir(&self.0);
        let output = openssl.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn make(&self, name: &str, options: &str) {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        ));
    }

    fn make_signed(&self, name: &str, options: &str) {
        self.make(
            name,
            &format!("-CA ca.crt -CAkey ca.key {NO_AUTHORITY} {options}"),
        );
    }

    fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    /// Lines of redis.conf that serve the certificate `name` on `port`.
    fn settings(&self, name: &str, port: &Port) -> String {
        let (authority, stem) = (self.path("ca.crt"), self.path(name));
        format!(
            "tls-port {port}\ntls-ca-cert-file {authority}\n\
             tls-cert-file {stem}.crt\ntls-key-file {stem}.key\n"
        )
    }

    fn serve(&self, name: &str, settings: &str) -> TlsRedis<'_> {
        let port = Port::reserve();
        TlsRedis {
            redis: Redis::start(&(self.settings(name, &port) + settings)),
            port,
            files: self,
        }
    }

    /// Options such as `cacert=ca.crt insecure` as the query of a URL.
    fn query(&self, options: &str) -> String {
        let option = |option: &str| match option.split_once('=') {
            Some((name, file)) => format!("{name}={}", self.path(file)),
            None => format!("{option}=true"),
        };
        Vec::from_iter(options.split_whitespace().map(option)).join("&")
    }
}

struct TlsRedis<'a> {
    redis: Redis,
    port: Port,
    files: &'a Certificates,
}

impl TlsRedis<'_> {
    fn url(&self, options: &str) -> String {
        format!(
            "rediss://127.0.0.1:{}?{}",
            self.port,
            self.files.query(options)
        )
    }

    fn redis_cli_connects(&self, options: &str) -> bool {
        let mut cli = redis_program("redis-cli");
        cli.args(["--tls", "-h", "127.0.0.1", "-p", &self.port.to_string()]);
        for option in options.split_whitespace() {
            cli.args(format!("--{option}").split('='));
        }
        let output = cli.arg("PING").current_dir(&self.files.0).output().unwrap();
        output.stdout.starts_with(b"PONG")
    }

    async fn both_connect(&self, options: &str) {
        assert!(self.redis_cli_connects(options), "{options}");
        connect(&self.url(options)).await;
    }

    async fn both_fail(&self, options: &str, words: &[&str]) {
        assert!(!self.redis_cli_connects(options), "{options}");
        let error = id_store_any::connect(&self.url(options)).await.unwrap_err();
        assert_says(&error.to_string(), words);
    }
}

const CLIENT: &str = "cacert=ca.crt cert=client.crt key=client.key";
const ANY_CLIENT: &str = "tls-auth-clients no";

#[tokio::test]
async fn a_client_certificate() {
    let files = Certificates::new();
    files.make("stranger", "");
    for settings in ["", "tls-protocols TLSv1.2"] {
        let server = files.serve("server", settings);
        server.both_connect(CLIENT).await;
        for options in ["cacert=ca.crt", &CLIENT.replace("client", "stranger")] {
            server
                .both_fail(options, &["client certificate", "cert and key"])
                .await;
        }
    }
}

#[tokio::test]
async fn a_client_certificate_through_sentinel_and_cluster() {
    let files = Certificates::new();
    let (primary, port, bus) = (files.serve("server", ""), Port::reserve(), Port::reserve());
    let _sentinel = Sentinel::alone(&format!(
        "{}tls-replication yes\nsentinel monitor ids 127.0.0.1 {} 1",
        files.settings("server", &port),
        primary.port
    ));
    connect(&format!(
        "valkeys+sentinel://127.0.0.1:{port}/ids?{}",
        files.query(CLIENT)
    ))
    .await;

    let settings = format!("tls-cluster yes\ncluster-enabled yes\ncluster-port {bus}");
    let node = files.serve("server", &settings);
    node.redis.cli("CLUSTER ADDSLOTSRANGE 0 16383");
    wait_until("the cluster is up", || {
        node.redis.cli("CLUSTER INFO").contains("state:ok")
    });
    connect(&node.url(CLIENT).replace("rediss:", "rediss+cluster:")).await;
}

#[tokio::test]
async fn a_self_signed_certificate_given_as_cacert() {
    let files = Certificates::new();
    files.make("named", FOR_LOOPBACK);
    files.make("nameless", "");
    // With no extension, OpenSSL before 3.2 makes version 1.
    files.openssl(&format!(
        "req {NEW_KEY} -subj /CN=bare -keyout bare.key -out bare.csr"
    ));
    files.openssl("x509 -req -in bare.csr -signkey bare.key -out bare.crt");
    for name in ["named", "nameless", "bare"] {
        let server = files.serve(name, ANY_CLIENT);
        server.both_connect(&format!("cacert={name}.crt")).await;
        server.both_connect("insecure").await;
        server
            .both_fail("cacert=ca.crt", &["own certificate", "cacert"])
            .await;
    }
}

#[tokio::test]
async fn an_expired_certificate_is_refused_even_as_cacert() {
    let files = Certificates::new();
    let mut expired = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    expired.not_after = date_time_ymd(2020, 1, 1);
    let key = KeyPair::generate().unwrap();
    std::fs::write(
        files.path("old.crt"),
        expired.self_signed(&key).unwrap().pem(),
    )
    .unwrap();
    std::fs::write(files.path("old.key"), key.serialize_pem()).unwrap();
    let server = files.serve("old", ANY_CLIENT);
    server
        .both_fail("cacert=old.crt", &["expired", "renew"])
        .await;
}

/// Here the store is stricter than redis-cli, which checks no name.
#[tokio::test]
async fn an_authority_vouches_only_for_the_hosts_in_the_certificate() {
    let files = Certificates::new();
    let server = files.serve("client", ANY_CLIENT);
    refuses(&server.url("cacert=ca.crt"), Refused, &["subjectAltName"]).await;
    connect(&server.url("cacert=client.crt")).await;
}

#[tokio::test]
async fn skipping_the_check_takes_an_option_and_is_a_finding() {
    let files = Certificates::new();
    let server = files.serve("server", ANY_CLIENT);
    server.both_fail("", &["certificate", "cacert"]).await;
    refuses(
        &(server.url("") + "insecure=False"),
        Refused,
        &["certificate"],
    )
    .await;
    server.both_connect("insecure").await;
    assert_says(
        &findings(&server.url("insecure")).await,
        &["not checked", "insecure=true"],
    );
    assert_eq!(findings(&server.url("cacert=ca.crt")).await, "");
}

#[tokio::test]
async fn mistakes_are_named() {
    let files = Certificates::new();
    let server = files.serve("server", ANY_CLIENT);
    for (options, says) in [
        ("cert=client.crt", "both cert and key"),
        (
            "cert=client.crt key=server.key",
            "the key that it was made for",
        ),
        (
            "cert=client.key key=client.key",
            "holds nothing of that kind",
        ),
        ("cert=client.crt key=typo.key", "typo.key"),
        ("cacert=ca.crt insecure", "leave out one"),
        ("insecure=maybe", "true, false"),
    ] {
        refuses(&server.url(options), InvalidInput, &[says]).await;
    }
    let without_tls = server.url("").replace("rediss:", "redis:");
    fails(
        id_store_any::connect(&without_tls).await,
        Unavailable,
        &["use rediss://"],
    );
    let with_tls = server.redis.url().replace("redis:", "rediss:");
    fails(
        id_store_any::connect(&with_tls).await,
        Unavailable,
        &["use redis://"],
    );
}

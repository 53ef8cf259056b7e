//! The URLs, variables and certificates that psql accepts, with psql as the reference.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use id_core::ErrorKind::{InvalidInput, Refused};
use id_core::HiLo;
use id_core::store::kit::PasswordSource;
use id_store_postgres::PostgresStore;
use integration_tests::{Postgres, postgres_program};
use tempfile::TempDir;

use crate::support::{SECRET, connect, first_id, orders, refuses};

type Variables<'a> = &'a [(&'a str, &'a str)];

/// Whether psql connects, and what a process of ours prints when it draws one ID.
fn both(url: &str, variables: Variables<'_>) -> (bool, Result<String, String>) {
    let home = TempDir::new().unwrap();
    let run = |command: &mut Command| {
        command
            .env_clear()
            .env("HOME", home.path())
            .envs(variables.iter().copied())
            .output()
            .unwrap()
    };
    let psql = run(postgres_program("psql").args(["-Xwc", "SELECT 1", url]));
    let ours = run(Command::new(env!("CARGO_BIN_EXE_drawer")).args([
        url,
        "hilo",
        "--block=1",
        "--count=1",
    ]));
    let [id, error] =
        [ours.stdout, ours.stderr].map(|bytes| String::from_utf8(bytes).unwrap().trim().to_owned());
    assert!(!error.contains(SECRET), "{error}");
    (
        psql.status.success(),
        if ours.status.success() {
            Ok(id)
        } else {
            Err(error)
        },
    )
}

#[track_caller]
fn both_connect(url: &str, variables: Variables<'_>) -> String {
    let (psql, ours) = both(url, variables);
    assert!(psql, "psql refuses {url}");
    ours.unwrap_or_else(|error| panic!("{url}: {error}"))
}

#[track_caller]
fn both_refuse(url: &str, variables: Variables<'_>, cause: &str) {
    let (psql, ours) = both(url, variables);
    assert!(
        !psql && ours.as_ref().is_err_and(|error| error.contains(cause)),
        "{url}: {psql} {ours:?}"
    );
}

#[tokio::test]
async fn options() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE USER \"a@b\" SUPERUSER PASSWORD 'hunter2'");
    let url = postgres.url();
    for options in [
        "target_session_attrs=primary",
        "keepalives_count=3",
        "gssencmode=disable",
        "client_encoding=UTF8",
        "user=a@b&password=hunter2",
        "fallback_application_name=shop&sslcompression=0&sslsni=1&ssl_min_protocol_version=TLSv1.2",
    ] {
        both_connect(&format!("{url}?{options}"), &[]);
    }
    both_refuse(&format!("{url}?ssl=true"), &[], "does not support TLS");
    both_refuse(&format!("{url}?gssencmode=require"), &[], "gssencmode");
    both_refuse(
        &format!("{url}?pgbouncr=true"),
        &[],
        "no option \"pgbouncr\"",
    );
    let other_clients =
        "pgbouncer=true&connection_limit=1&supa=base-pooler.x&statement-cache-capacity=0";
    first_id(&format!("{url}?{other_clients}")).await.unwrap();
    refuses(
        &format!("{url}?sslcrl=revoked.pem"),
        InvalidInput,
        &["not supported"],
    )
    .await;
}

#[test]
fn variables_fill_in_and_never_lead_to_another_database() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE USER app SUPERUSER PASSWORD 'hunter2'");
    postgres.sql("CREATE DATABASE shop");
    postgres.sql("CREATE DATABASE app");
    let port = postgres.port().to_string();
    let place = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "app"),
        ("PGDATABASE", "shop"),
        ("PGPASSWORD", SECRET),
    ];
    let host = format!("postgres://app@127.0.0.1:{port}");
    assert_eq!(both_connect(&host, &place[4..]), "1");
    // psql would go to `shop` here. The released store went to `app`, where the counter is.
    assert_eq!(both_connect(&host, &place), "2");
    assert_eq!(both_connect("postgres://", &place), "1");
    assert_eq!(both_connect("postgres:///app", &place), "3");
    both_connect(
        &host.replace("app", "app:hunter2"),
        &[("PGPASSWORD", "wrong")],
    );
    both_refuse(
        &postgres.url(),
        &[("PGSSLMODE", "require")],
        "does not support TLS",
    );
    both_connect(
        &format!("{}?sslmode=disable", postgres.url()),
        &[("PGSSLMODE", "verify-full")],
    );
    both_refuse(
        &postgres.url(),
        &[("PGREQUIRESSL", "1")],
        "does not support TLS",
    );
    both_connect(&postgres.url(), &[("PGREQUIRESSL", "0")]);
}

/// Runs itself again for each case, because a test cannot safely set its own variables.
#[tokio::test]
async fn a_variable_that_psql_obeys_and_we_cannot_is_a_finding() {
    if let Ok(url) = std::env::var("URL_TO_AUDIT") {
        return println!("{:?}", connect(&url).await.audit().await.unwrap());
    }
    let postgres = Postgres::start("");
    let test = std::thread::current().name().unwrap().to_owned();
    for (name, value, options, is_reported) in [
        ("PGSSLCRL", "revoked.pem", "", true),
        ("PGSSLCRLDIR", "revoked", "", true),
        ("PGGSSENCMODE", "require", "", true),
        ("PGSSLCERTMODE", "require", "", true),
        ("PGSSLMAXPROTOCOLVERSION", "TLSv1.2", "", true),
        ("PGREQUIREAUTH", "scram-sha-256", "", true),
        ("PGREQUIREPEER", "postgres", "", true),
        ("PGSERVICE", "shop", "", true),
        ("PGSSLCRL", "", "", false),
        ("PGGSSENCMODE", " Prefer", "", false),
        ("PGGSSENCMODE", "require", "gssencmode=disable", false),
    ] {
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "--nocapture", &test])
            .env("URL_TO_AUDIT", format!("{}?{options}", postgres.url()))
            .env(name, value)
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&child.stdout);
        assert!(printed.contains("1 passed"), "{child:?}");
        assert_eq!(printed.contains(name), is_reported, "{name}={value}");
    }
}

/// Certificates from the recipes in PostgreSQL's manual.
struct Certificates(TempDir);

impl Certificates {
    /// `root`, and two that it signed: `server` for 127.0.0.1 and `client` for the user `app`.
    /// `alone` is self-signed. Each has its name only in the CN.
    fn new() -> Self {
        let certificates = Self(TempDir::new().unwrap());
        for (name, subject) in [("root", "root"), ("alone", "127.0.0.1")] {
            certificates.openssl(&format!("req -new -x509 -days 9 -nodes -text -out {name}.crt -keyout {name}.key -subj /CN={subject}"));
        }
        for (name, subject) in [("server", "127.0.0.1"), ("client", "app")] {
            certificates.openssl(&format!(
                "req -new -nodes -text -out {name}.csr -keyout {name}.key -subj /CN={subject}"
            ));
            // Without extensions, OpenSSL before 3.2 makes X.509 version 1.
            certificates.openssl(&format!("x509 -req -in {name}.csr -days 9 -CA root.crt -CAkey root.key -CAcreateserial -out {name}.crt"));
        }
        certificates
    }

    fn openssl(&self, arguments: &str) {
        let output = Command::new("openssl")
            .args(arguments.split(' '))
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    /// A server that shows the certificate `name`, and has `rule` for the user `app`.
    fn serve(&self, name: &str, settings: &str, rule: &str) -> (Postgres, String) {
        let [certificate, key, root] = [
            format!("{name}.crt"),
            format!("{name}.key"),
            "root.crt".into(),
        ]
        .map(|file| fs::read_to_string(self.path(&file)).unwrap());
        let access = format!("host all admin 127.0.0.1/32 trust\n{rule}");
        let files = [
            ("server.crt", &*certificate),
            ("server.key", &key),
            ("root.crt", &root),
            ("pg_hba.conf", &access),
        ];
        let postgres = Postgres::with_files(&format!("ssl = on\n{settings}"), &files);
        postgres.sql("CREATE USER app SUPERUSER");
        let url = postgres.url().replace("admin", "app");
        (postgres, url)
    }
}

const ONLY_TLS: &str = "hostssl all app 127.0.0.1/32 trust";

#[test]
fn a_version_1_certificate() {
    let certificates = Certificates::new();
    for version in ["TLSv1.2", "TLSv1.3"] {
        let (_server, url) = certificates.serve(
            "server",
            &format!("ssl_max_protocol_version = '{version}'"),
            ONLY_TLS,
        );
        for options in ["", "?sslmode=require", "?ssl=true"] {
            both_connect(&format!("{url}{options}"), &[]);
        }
        let (psql, ours) = both(
            &format!("{url}?sslmode=require&ssl_min_protocol_version=TLSv1.3"),
            &[],
        );
        assert_eq!([psql, ours.is_ok()], [version == "TLSv1.3"; 2]);
        // rustls cannot follow a chain from version 1, and the error says what to do.
        let (psql, ours) = both(
            &format!(
                "{url}?sslmode=verify-ca&sslrootcert={}",
                certificates.path("root.crt")
            ),
            &[],
        );
        assert!(
            psql && ours
                .err()
                .is_none_or(|error| error.contains("server's own certificate as sslrootcert"))
        );
    }
}

#[test]
fn a_self_signed_certificate_with_its_name_in_the_cn() {
    let certificates = Certificates::new();
    let (_server, url) = certificates.serve("alone", "", ONLY_TLS);
    let (own, other) = (
        certificates.path("alone.crt"),
        certificates.path("root.crt"),
    );
    for mode in ["require", "verify-ca", "verify-full"] {
        both_connect(&format!("{url}?sslmode={mode}&sslrootcert={own}"), &[]);
        both_connect(&url, &[("PGSSLMODE", mode), ("PGSSLROOTCERT", &own)]);
        both_refuse(
            &url,
            &[("PGSSLMODE", mode), ("PGSSLROOTCERT", &other)],
            "certificate",
        );
    }
    let elsewhere = url.replace("127.0.0.1", "other.invalid");
    let options = format!("hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={own}");
    both_refuse(
        &format!("{elsewhere}?{options}"),
        &[],
        "use a host that the certificate lists",
    );
}

#[test]
fn a_name_in_the_cn_must_keep_to_its_authoritys_name_constraints() {
    let certificates = Certificates::new();
    let make = |name: &str, options: &str| {
        certificates.openssl(&format!(
            "req -new -x509 -days 9 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 \
             -out {name}.crt -keyout {name}.key {options}"
        ));
    };
    // Each authority has the same name and key, so each can vouch for the one server.
    make("issuer", "-subj /CN=issuer");
    make(
        "server",
        "-subj /CN=db.shop.invalid -CA issuer.crt -CAkey issuer.key -addext basicConstraints=CA:FALSE",
    );
    let authority = |file: &str, constraint: &str, signer: &str| {
        certificates.openssl(&format!(
            "req -new -x509 -days 9 -key issuer.key -subj /CN=issuer -out {file} {signer}\
             -addext nameConstraints=critical,{constraint}"
        ));
    };
    let url_of = |server: &Postgres, roots: &str| {
        format!(
            "postgres://app@db.shop.invalid:{}/postgres?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={}",
            server.port(),
            certificates.path(roots)
        )
    };

    let (server, _) = certificates.serve("server", "", ONLY_TLS);
    let url = url_of(&server, "limited.crt");
    for constraint in [
        "permitted;DNS:shop.invalid",
        "permitted;DNS:.SHOP.invalid",
        "permitted;DNS:other.invalid,permitted;DNS:db.shop.invalid",
        "excluded;DNS:other.invalid",
    ] {
        authority("limited.crt", constraint, "");
        both_connect(&url, &[]);
    }
    for constraint in [
        "permitted;DNS:other.invalid",
        "permitted;DNS:hop.invalid",
        "permitted;DNS:.db.shop.invalid",
        "permitted;DNS:invalid,excluded;DNS:shop.invalid",
    ] {
        authority("limited.crt", constraint, "");
        both_refuse(&url, &[], "name constraints");
    }

    let by_root = "-CA root.crt -CAkey root.key ";
    authority("between.crt", "permitted;DNS:other.invalid", by_root);
    let chain = ["server.crt", "between.crt"]
        .map(|file| fs::read_to_string(certificates.path(file)).unwrap());
    fs::write(certificates.path("server.crt"), chain.concat()).unwrap();
    let (server, _) = certificates.serve("server", "", ONLY_TLS);
    both_refuse(&url_of(&server, "root.crt"), &[], "name constraints");
}

#[tokio::test]
async fn a_client_certificate() {
    let certificates = Certificates::new();
    let (_server, url) = certificates.serve(
        "alone",
        "ssl_ca_file = 'root.crt'",
        "hostssl all app 127.0.0.1/32 cert",
    );
    let [cert, key, strangers_cert, strangers_key] =
        ["client.crt", "client.key", "alone.crt", "alone.key"].map(|file| certificates.path(file));
    both_connect(&format!("{url}?sslcert={cert}&sslkey={key}"), &[]);
    both_connect(&url, &[("PGSSLCERT", &cert), ("PGSSLKEY", &key)]);
    both_refuse(&url, &[], "sslcert");
    both_refuse(
        &format!("{url}?sslmode=require&sslcert={strangers_cert}&sslkey={strangers_key}"),
        &[],
        "certificate",
    );
    refuses(
        &format!("{url}?sslcert={cert}&sslkey={cert}"),
        InvalidInput,
        &["sslkey", "cannot be read"],
    )
    .await;
    refuses(&format!("{url}?sslmode=disable"), Refused, &["pg_hba.conf"]).await;
}

#[test]
fn tls_gives_way_where_libpqs_does() {
    let rules = "hostnossl all app 127.0.0.1/32 trust\nlocal all app trust";
    let sockets = TempDir::new().unwrap();
    fs::set_permissions(
        &sockets,
        std::os::unix::fs::PermissionsExt::from_mode(0o777),
    )
    .unwrap();
    let folder = sockets.path().display();
    let (server, url) = Certificates::new().serve(
        "alone",
        &format!("unix_socket_directories = '{folder}'"),
        rules,
    );
    both_connect(&url, &[]);
    both_refuse(&format!("{url}?sslmode=require"), &[], "pg_hba.conf");
    both_connect(
        &format!(
            "postgres://app@/postgres?host={folder}&port={}&sslmode=require",
            server.port()
        ),
        &[],
    );
}

#[tokio::test]
async fn a_fresh_password_is_fetched_for_each_connection() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE USER app SUPERUSER PASSWORD 'first'");
    let current = Arc::new(Mutex::new("first"));
    let shared = Arc::clone(&current);
    let password = PasswordSource::new(move || {
        std::future::ready(Ok::<_, std::io::Error>(shared.lock().unwrap().to_string()))
    });
    let store = PostgresStore::connect_with_password(
        &postgres.url().replace("admin", "app:stale"),
        password,
    );
    let hilo = HiLo::open(store.await.unwrap(), orders(1)).await.unwrap();
    assert_eq!(hilo.next_id().await.unwrap(), 1);

    postgres.sql("ALTER USER app PASSWORD 'second'");
    *current.lock().unwrap() = "second";
    postgres.sql("SELECT pg_terminate_backend(pid), pg_sleep(0.2) FROM pg_stat_activity WHERE usename = 'app'");
    assert_eq!(hilo.next_id().await.unwrap(), 2);
}

//! Where to connect, as read from a URL, and errors that say so. Pure.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::path::PathBuf;
use std::{fmt, io};

use id_core::store::kit::{PlusSign, StoreOptions, read_options, split_authority};
use id_core::{Durability, Error, ErrorKind, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use postgres_protocol::escape::escape_identifier;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::error::DbError;

const OUR_OPTIONS: &str = "schema, table, durability, timeout_ms, accept_risk, sslmode, sslrootcert, host, hostaddr, port";
const DRIVER_OPTIONS: &str = "user, password, dbname, options, application_name, connect_timeout, \
    tcp_user_timeout, keepalives, keepalives_idle, keepalives_interval, keepalives_retries, \
    target_session_attrs, channel_binding, load_balance_hosts, sslnegotiation";

/// The server would cut a longer identifier short.
const MAX_IDENTIFIER_BYTES: usize = 63;

pub(crate) struct Target {
    /// One for each host.
    pub configs: Vec<Config>,
    /// Quoted, and with its schema, so that no role's search path leads to a second table.
    pub table: String,
    pub options: StoreOptions,
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    pub verify: Verify,
}

/// What is checked of the server's certificate.
#[cfg_attr(not(feature = "tls"), allow(dead_code))]
pub(crate) enum Verify {
    Nothing,
    Issuer(PathBuf),
    /// Without a file, against the system's roots.
    IssuerAndHost(Option<PathBuf>),
}

impl Target {
    pub fn parse(text: &str) -> Result<Self> {
        let ours = |scheme: &str| matches!(&*scheme.to_lowercase(), "postgres" | "postgresql");
        let (_, text) = (text.trim().split_once("://"))
            .filter(|(scheme, _)| ours(scheme))
            .ok_or_else(|| invalid("it must start with postgres:// or postgresql://"))?;
        let (authority, rest) = split_authority(text).map_err(invalid)?;
        // The driver splits at the first @, and would take the rest of the login for a host.
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let login = login.replace('@', "%40") + if login.is_empty() { "" } else { "@" };
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));

        let (mut schema, mut table) =
            (escape_identifier("public"), escape_identifier("id_records"));
        let mut options = StoreOptions::new(Durability::Trusted);
        let (mut sslmode, mut sslrootcert) = (None, None);
        let (mut for_driver, mut addresses) = (String::new(), BTreeMap::new());
        let accepted = format!("{OUR_OPTIONS}, {DRIVER_OPTIONS}");
        let read_option = |key: &str, value: &str| {
            let pair = |it| format!("{key}={}&", utf8_percent_encode(it, NON_ALPHANUMERIC));
            match key {
                "schema" => schema = identifier(value.trim())?,
                "table" => table = identifier(value.trim())?,
                "sslmode" => sslmode = Some(value.trim().to_lowercase()),
                "sslrootcert" => sslrootcert = Some(value.to_owned()),
                "host" | "hostaddr" | "port" => {
                    let pairs: String = value.split(',').map(pair).collect();
                    addresses.insert(key.to_owned(), pairs);
                }
                _ if DRIVER_OPTIONS.split(", ").any(|known| known == key) => {
                    for_driver += &pair(value);
                }
                _ => return options.read(key, value),
            }
            Ok(true)
        };
        read_options(query, PlusSign::Literal, &accepted, read_option).map_err(invalid)?;

        let mut config = read(&format!("{login}{path}?{for_driver}"))?;
        let addresses = read(&format!("?{}", String::from_iter(addresses.into_values())))?;
        if config.get_connect_timeout().is_none() {
            // So that a silent address leaves time for its host's next one.
            config.connect_timeout(options.timeout / 2);
        }
        if config.get_application_name().is_none() {
            config.application_name(env!("CARGO_PKG_NAME"));
        }
        let (mode, verify) = tls_settings(sslmode.as_deref(), sslrootcert.as_deref())?;
        config.ssl_mode(mode);
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        Ok(Self {
            configs: per_host(&config, &read(hosts)?, &addresses)?,
            table: format!("{schema}.{table}"),
            options,
            verify,
        })
    }

    pub fn error(&self, kind: ErrorKind, problem: impl fmt::Display) -> Error {
        Error::new(kind, format!("{self}: {problem}"))
    }

    pub fn failed(&self, error: tokio_postgres::Error) -> Error {
        let io_error = error.source().and_then(|it| it.downcast_ref::<io::Error>());
        let (kind, remedy) = match (error.as_db_error(), io_error.map(io::Error::kind)) {
            (Some(refusal), _) => classify(refusal),
            (_, Some(io::ErrorKind::InvalidData)) => (
                ErrorKind::Refused,
                "check the port, sslmode and sslrootcert",
            ),
            (_, None) if !error.is_closed() => (ErrorKind::Refused, "check the URL"),
            _ => (ErrorKind::Unavailable, "check the server and the URL"),
        };
        Error::with_source(kind, format!("{self}: {}; {remedy}", causes(&error)), error)
    }
}

fn read(url: &str) -> Result<Config> {
    let config = format!("postgres://{url}").parse();
    config.map_err(|error| invalid(causes(&error)))
}

/// Gives `base` each host in turn. As in libpq, `options` take the place of what `authority` says.
fn per_host(base: &Config, authority: &Config, options: &Config) -> Result<Vec<Config>> {
    fn either<'a, T>(first: &'a [T], second: &'a [T]) -> &'a [T] {
        if first.is_empty() { second } else { first }
    }
    let mut hosts = either(options.get_hosts(), authority.get_hosts()).to_vec();
    hosts.retain(|host| *host != Host::Tcp(String::new()));
    let addresses = options.get_hostaddrs();
    if hosts.is_empty() {
        // TLS needs a name to check.
        hosts.extend(addresses.iter().map(|it| Host::Tcp(it.to_string())));
    }
    if hosts.is_empty() {
        return Err(invalid("it has no host"));
    }
    let ports = either(either(options.get_ports(), authority.get_ports()), &[5432]);
    if ![1, hosts.len()].contains(&ports.len()) || ![0, hosts.len()].contains(&addresses.len()) {
        return Err(invalid("its numbers of hosts, addresses and ports differ"));
    }
    let config = |(index, host)| {
        let mut config = base.clone();
        match host {
            Host::Tcp(name) => config.host(name),
            #[cfg(unix)]
            Host::Unix(folder) => config.host_path(folder),
        };
        config.port(ports[index % ports.len()]);
        if let Some(&address) = addresses.get(index) {
            config.hostaddr(address);
        }
        config
    };
    Ok(hosts.into_iter().enumerate().map(config).collect())
}

fn classify(error: &DbError) -> (ErrorKind, &'static str) {
    let code = error.code().code();
    match code.get(..2).unwrap_or(code) {
        // PgBouncer reports a wrong password under class 08.
        class if class == "28" || error.message().contains("authentication failed") => {
            (ErrorKind::Refused, "check the user and password")
        }
        // The connection, a read-only server, a rollback, resources, a lock, a shutdown, the disk.
        "08" | "25" | "40" | "53" | "55" | "57" | "58" => {
            (ErrorKind::Unavailable, "check the server")
        }
        _ if code == "42501" => (
            ErrorKind::Refused,
            "the role needs SELECT, INSERT, UPDATE and DELETE on the table, and CREATE on the \
             schema if the table is missing",
        ),
        _ => (
            ErrorKind::Refused,
            "check the database, schema and table in the URL",
        ),
    }
}

/// As libpq reads them, except that `verify-full` needs no file.
fn tls_settings(mode: Option<&str>, roots: Option<&str>) -> Result<(SslMode, Verify)> {
    let settings = match (mode, roots) {
        (Some("disable"), _) => (SslMode::Disable, Verify::Nothing),
        (None | Some("verify-full"), Some("system")) | (Some("verify-full"), None) => {
            (SslMode::Require, Verify::IssuerAndHost(None))
        }
        (_, Some("system")) => return Err(invalid("sslrootcert=system needs sslmode=verify-full")),
        (None | Some("allow" | "prefer"), _) => (SslMode::Prefer, Verify::Nothing),
        (Some("require"), None) => (SslMode::Require, Verify::Nothing),
        (Some("require" | "verify-ca"), Some(file)) => {
            (SslMode::Require, Verify::Issuer(file.into()))
        }
        (Some("verify-ca"), None) => return Err(invalid("sslmode=verify-ca needs sslrootcert")),
        (Some("verify-full"), Some(file)) => {
            (SslMode::Require, Verify::IssuerAndHost(Some(file.into())))
        }
        _ => {
            let modes = "disable, allow, prefer, require, verify-ca, verify-full";
            return Err(invalid(format!("sslmode must be one of: {modes}")));
        }
    };
    if settings.0 == SslMode::Require && !cfg!(feature = "tls") {
        return Err(invalid("that sslmode needs the crate's `tls` feature"));
    }
    Ok(settings)
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |config: &Config| match (&config.get_hosts()[0], config.get_ports()[0]) {
            (Host::Tcp(name), port) => format!("{}:{port}", name.escape_debug()),
            #[cfg(unix)]
            (Host::Unix(folder), port) => format!("{folder:?}:{port}"),
        };
        let hosts: Vec<String> = self.configs.iter().map(name).collect();
        write!(f, "PostgreSQL at {}", hosts.join(","))
    }
}

/// The driver's own message names only the stage that failed.
fn causes(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn identifier(name: &str) -> Result<String> {
    if !(1..=MAX_IDENTIFIER_BYTES).contains(&name.len()) || name.contains(char::is_control) {
        return Err(Error::new(
            ErrorKind::InvalidInput,
            format!(
                "schema and table must be 1 to {MAX_IDENTIFIER_BYTES} bytes without control characters"
            ),
        ));
    }
    Ok(escape_identifier(name))
}

fn invalid(problem: impl fmt::Display) -> Error {
    let message = format!("bad PostgreSQL URL: {problem}");
    Error::new(ErrorKind::InvalidInput, message)
}

//! Reading a URL. Pure.

use std::collections::BTreeMap;

use id_core::store::kit::{PlusSign, StoreOptions, read_options, split_authority};
use id_core::{Durability, Error, ErrorKind, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use postgres_protocol::escape::escape_identifier;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use crate::failure::describe;
use crate::target::Target;
use crate::tls_settings::TlsSettings;

const OUR_OPTIONS: &str = "schema, table, durability, timeout_ms, accept_risk, \
    sslmode, sslrootcert, host, hostaddr, port";
const DRIVER_OPTIONS: &str = "user, password, dbname, options, application_name, connect_timeout, \
    tcp_user_timeout, keepalives, keepalives_idle, keepalives_interval, keepalives_retries, \
    target_session_attrs, channel_binding, load_balance_hosts, sslnegotiation";

/// The server would cut a longer identifier short.
const MAX_IDENTIFIER_BYTES: usize = 63;

/// Reads a store's URL.
pub(crate) fn parse(text: &str) -> Result<Target> {
    let is_ours = |scheme: &str| matches!(&*scheme.to_lowercase(), "postgres" | "postgresql");
    let (_, text) = (text.trim().split_once("://"))
        .filter(|(scheme, _)| is_ours(scheme))
        .ok_or_else(|| invalid("it must start with postgres:// or postgresql://"))?;
    let (authority, rest) = split_authority(text).map_err(bad_url)?;
    // The driver splits at the first @, and would take the rest of the login for a host.
    let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let login = login.replace('@', "%40") + if login.is_empty() { "" } else { "@" };
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));

    let (mut schema, mut table) = (escape_identifier("public"), escape_identifier("id_records"));
    let mut options = StoreOptions::new(Durability::Trusted);
    let (mut sslmode, mut sslrootcert) = (None, None);
    let (mut for_driver, mut addresses) = (String::new(), BTreeMap::new());
    let accepted = format!("{OUR_OPTIONS}, {DRIVER_OPTIONS}");
    let read_option = |key: &str, value: &str| {
        let pair = |it| format!("{key}={}&", utf8_percent_encode(it, NON_ALPHANUMERIC));
        match key {
            "schema" => schema = quoted_identifier(value.trim())?,
            "table" => table = quoted_identifier(value.trim())?,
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
    read_options(query, PlusSign::Literal, &accepted, read_option).map_err(bad_url)?;

    let mut config = driver_config(&format!("{login}{path}?{for_driver}"))?;
    let addresses = driver_config(&format!("?{}", String::from_iter(addresses.into_values())))?;
    if config.get_connect_timeout().is_none() {
        // So that a silent address leaves time for its host's next one.
        config.connect_timeout(options.timeout / 2);
    }
    if config.get_application_name().is_none() {
        config.application_name(env!("CARGO_PKG_NAME"));
    }
    let tls = TlsSettings::read(sslmode.as_deref(), sslrootcert.as_deref()).map_err(bad_url)?;
    config.ssl_mode(tls.mode);
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    Ok(Target {
        configs: config_per_host(&config, &driver_config(hosts)?, &addresses)?,
        table: format!("{schema}.{table}"),
        options,
        certificate_check: tls.certificate_check,
    })
}

/// Lets the driver read a part of the URL.
fn driver_config(part: &str) -> Result<Config> {
    let config = format!("postgres://{part}").parse();
    config.map_err(|error| invalid(describe(&error)))
}

/// Gives `base` each host in turn. As in libpq, `options` take the place of what `authority` says.
fn config_per_host(base: &Config, authority: &Config, options: &Config) -> Result<Vec<Config>> {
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

fn quoted_identifier(name: &str) -> Result<String> {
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

fn invalid(problem: impl Into<String>) -> Error {
    bad_url(Error::new(ErrorKind::InvalidInput, problem))
}

fn bad_url(error: Error) -> Error {
    error.with_context("bad PostgreSQL URL")
}

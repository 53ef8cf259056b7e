//! Reading a URL into a target. Pure.

use std::collections::HashSet;

use id_core::store::kit::{PlusSign, StoreOptions, read_options, split_authority};
use id_core::{Durability, Error, ErrorKind, Result};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::target::{Address, Login, Target, TlsSettings, Topology};

const SCHEMES: &str = "redis, rediss, redis+sentinel, rediss+sentinel, redis+cluster, \
     rediss+cluster, redis+unix, and each of them with valkey in place of redis";
const OPTIONS: &str = "prefix, durability, timeout_ms, accept_risk, cacert, cert, key and insecure \
     (with TLS), sentinel_username and sentinel_password (with Sentinel), db (with a Unix socket)";

const SERVER_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

/// What follows the `+` in a scheme.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Single,
    Sentinel,
    Cluster,
    Unix,
}

pub(crate) fn parse(text: &str) -> Result<Target> {
    read_url(text.trim()).map_err(|error| error.with_context("bad Redis URL"))
}

fn read_url(text: &str) -> Result<Target> {
    let (scheme, text) = text.split_once("://").ok_or_else(unknown_scheme)?;
    let (form, tls) = read_scheme(&scheme.to_lowercase())?;
    let urls = one_url_for_each_host(text, form)?;
    let url = &urls[0];
    let mut target = Target {
        topology: Topology::Single,
        addresses: Vec::new(),
        login: Login {
            username: decode_unless_empty(url.username())?,
            password: decode_unless_empty(url.password().unwrap_or_default())?,
            password_source: None,
        },
        database: 0,
        tls,
        prefix: "id:".into(),
        options: StoreOptions::new(Durability::Guarded),
    };
    if form == Form::Unix {
        let path = decode_unless_empty(url.path())?.ok_or_else(no_socket_path)?;
        target.addresses = vec![Address::Unix(path.into())];
    } else {
        (target.topology, target.database) = read_path(url.path(), form)?;
        target.addresses = read_addresses(&urls, form)?;
    }
    let query = url.query().unwrap_or_default();
    read_options(query, PlusSign::Space, OPTIONS, |key, value| {
        read_option(&mut target, form, key, value)
    })?;
    if target.options.durability == Durability::Colocated {
        let error = invalid("Redis cannot be colocated, because no rows are there");
        return Err(error.with_remedy(
            "use durability=guarded, or keep the counters in the database that has the rows",
        ));
    }
    target.tls.as_ref().map_or(Ok(()), check_tls_settings)?;
    Ok(target)
}

fn read_scheme(scheme: &str) -> Result<(Form, Option<TlsSettings>)> {
    let (protocol, form) = match scheme.split_once('+') {
        None => (scheme, Form::Single),
        Some((protocol, "sentinel")) => (protocol, Form::Sentinel),
        Some((protocol, "cluster")) => (protocol, Form::Cluster),
        Some((protocol, "unix")) => (protocol, Form::Unix),
        Some(_) => return Err(unknown_scheme()),
    };
    match protocol {
        "redis" | "valkey" => Ok((form, None)),
        "rediss" | "valkeys" if form != Form::Unix => {
            if !cfg!(feature = "_tls") {
                return Err(invalid(format!(
                    "{scheme}:// needs the crate's `tls` feature, or `tls-ring`"
                )));
            }
            Ok((form, Some(TlsSettings::default())))
        }
        _ => Err(unknown_scheme()),
    }
}

/// The `url` crate takes exactly one host, where these URLs have several or none. The result is
/// never empty.
fn one_url_for_each_host(text: &str, form: Form) -> Result<Vec<Url>> {
    let (authority, rest) = split_authority(text)?;
    let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let hosts = match form {
        Form::Unix if hosts.is_empty() => "localhost",
        Form::Unix => return Err(no_socket_path()),
        Form::Single if hosts.contains(',') => {
            return Err(invalid(
                "several hosts need redis+sentinel or redis+cluster",
            ));
        }
        _ => hosts,
    };
    let parse = |host: &str| Url::parse(&format!("redis://{login}@{}{rest}", host.trim()));
    let urls: Result<Vec<Url>, _> = hosts.split(',').map(parse).collect();
    urls.map_err(|error| invalid(error.to_string()))
}

/// The topology, with the master's name if it has one, and the database.
fn read_path(path: &str, form: Form) -> Result<(Topology, u32)> {
    let mut parts = path.split('/').filter(|part| !part.is_empty());
    let topology = match form {
        Form::Single | Form::Unix => Topology::Single,
        Form::Cluster => Topology::Cluster,
        Form::Sentinel => Topology::Sentinel {
            master: decode_unless_empty(parts.next().unwrap_or_default())?
                .ok_or_else(|| invalid("it must end in /MASTER_NAME"))?,
            login: Login::default(),
        },
    };
    match (parts.next().map_or(Ok(0), str::parse), parts.next()) {
        (Ok(1..), _) if form == Form::Cluster => Err(invalid("a cluster has only database 0")),
        (Ok(database), None) => Ok((topology, database)),
        _ => Err(invalid("its path must end in a database's number")),
    }
}

fn read_addresses(urls: &[Url], form: Form) -> Result<Vec<Address>> {
    let default_port = match form {
        Form::Sentinel => SENTINEL_PORT,
        _ => SERVER_PORT,
    };
    let mut addresses = Vec::new();
    for url in urls {
        let host = match url.host().ok_or_else(|| invalid("it has no host"))? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string().to_lowercase(),
        };
        let port = url.port().unwrap_or(default_port);
        addresses.push(Address::Tcp { host, port });
    }
    // A sentinel that is listed twice must not count twice towards a majority.
    let mut seen = HashSet::new();
    addresses.retain(|address| seen.insert(address.clone()));
    Ok(addresses)
}

/// Returns false if this kind of URL has no such option.
fn read_option(target: &mut Target, form: Form, key: &str, value: &str) -> Result<bool> {
    match (key, &mut target.topology, &mut target.tls) {
        ("prefix", ..) if value.contains(['{', '}']) => {
            return Err(invalid("prefix must not hold braces: they make a hash tag"));
        }
        ("prefix", ..) => target.prefix = value.into(),
        ("db", ..) if form == Form::Unix => {
            let number = value.trim().parse();
            target.database = number.map_err(|_| invalid("db must be a database's number"))?;
        }
        ("cacert", _, Some(tls)) => tls.cacert = Some(value.into()),
        ("cert", _, Some(tls)) => tls.cert = Some(value.into()),
        ("key", _, Some(tls)) => tls.key = Some(value.into()),
        ("insecure", _, Some(tls)) => {
            let choice = value.trim().to_lowercase().parse();
            tls.insecure = choice.map_err(|_| invalid("insecure must be one of: true, false"))?;
        }
        ("sentinel_username", Topology::Sentinel { login, .. }, _) => {
            login.username = Some(value.into());
        }
        ("sentinel_password", Topology::Sentinel { login, .. }, _) => {
            login.password = Some(value.into());
        }
        _ => return target.options.read(key, value),
    }
    Ok(true)
}

fn check_tls_settings(tls: &TlsSettings) -> Result<()> {
    if tls.cert.is_some() != tls.key.is_some() {
        return Err(invalid("a client certificate needs both cert and key"));
    }
    if tls.insecure && tls.cacert.is_some() {
        let error = invalid("with insecure=true, cacert would not be checked");
        return Err(error.with_remedy("leave out one of them"));
    }
    Ok(())
}

fn decode_unless_empty(part: &str) -> Result<Option<String>> {
    let text = percent_decode_str(part).decode_utf8();
    let text = text.map_err(|_| invalid("it is not UTF-8"))?;
    Ok((!text.is_empty()).then(|| text.into()))
}

fn unknown_scheme() -> Error {
    invalid(format!("it must start with SCHEME://, one of: {SCHEMES}"))
}

fn no_socket_path() -> Error {
    invalid("it needs the socket's whole path and no host")
        .with_remedy("write it as in redis+unix:///run/redis.sock")
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, problem)
}

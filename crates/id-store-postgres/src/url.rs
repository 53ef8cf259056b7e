//! Reading a URL. Pure.

use id_core::internal::is_loopback;
use id_core::store::kit::split_authority;
use id_core::{Error, ErrorKind, Result};
use id_sql::Settings;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use crate::failure::describe;
use crate::options::Options;
use crate::target::Target;
use crate::tls_settings::TlsSettings;

/// Reads a store's URL. `variable` looks up the environment.
pub(crate) fn parse(
    text: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(Target, Settings)> {
    let is_ours = |scheme: &str| matches!(&*scheme.to_lowercase(), "postgres" | "postgresql");
    let (_, text) = (text.trim().split_once("://"))
        .filter(|(scheme, _)| is_ours(scheme))
        .ok_or_else(|| invalid("it must start with postgres:// or postgresql://"))?;
    let (authority, rest) = split_authority(text).map_err(bad_url)?;
    // The driver splits at the first @, and would take the rest of the login for a host.
    let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let login = login.replace('@', "%40") + if login.is_empty() { "" } else { "@" };
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));

    let (mut options, settings) = Options::read(query).map_err(bad_url)?;
    let login_and_path = driver_config(&format!("{login}{path}"))?;
    let authority = driver_config(hosts)?;
    let given = given_before_the_query(&login_and_path, &authority, hosts.contains(':'));
    let names_root_file = options.get("sslrootcert").is_some();
    options.fill_in(&given, &variable);

    let mut config = driver_config(&format!("{login}{path}?{}", query_of(options.for_driver())))?;
    let timeout = settings.options.timeout;
    if config.get_connect_timeout().is_none() {
        // So that a silent address leaves time for its host's next one.
        config.connect_timeout(timeout / 2);
    }
    if config.get_application_name().is_none() {
        let fallback = options.get("fallback_application_name");
        config.application_name(fallback.unwrap_or(env!("CARGO_PKG_NAME")));
    }
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    let lists = ["host", "hostaddr", "port"].map(|key| Some((key, options.get(key)?)));
    let addresses = (lists.into_iter().flatten())
        .flat_map(|(key, list)| list.split(',').map(move |item| (key, item)));
    let addresses = driver_config(&format!("?{}", query_of(addresses)))?;
    let mut configs = config_per_host(&config, &authority, &addresses)?;

    let is_tcp = |config: &Config| {
        matches!(config.get_hosts(), [Host::Tcp(_)]) || !config.get_hostaddrs().is_empty()
    };
    let is_local = |config: &Config| match (config.get_hostaddrs(), config.get_hosts()) {
        ([address], _) => address.is_loopback(),
        (_, [Host::Tcp(name)]) => is_loopback(name),
        _ => true,
    };
    let root_may_be_for_others = !names_root_file && configs.iter().all(is_local);
    let tls = TlsSettings::read(&options, configs.iter().any(is_tcp), root_may_be_for_others);
    let tls = tls.map_err(bad_url)?;
    for config in &mut configs {
        config.ssl_mode(if is_tcp(config) {
            tls.mode
        } else {
            SslMode::Disable
        });
    }
    let target = Target {
        configs,
        has_failed: Default::default(),
        password: None,
        timeout,
        tls,
        findings: options.ignored_variables(variable),
    };
    Ok((target, settings))
}

/// libpq's names for the options that a URL gives before its `?`.
fn given_before_the_query(
    login_and_path: &Config,
    authority: &Config,
    has_port: bool,
) -> Vec<&'static str> {
    let no_name = Host::Tcp(String::new());
    let has_host = authority.get_hosts().iter().any(|host| *host != no_name);
    let user = login_and_path.get_user().unwrap_or_default();
    let password = login_and_path.get_password().unwrap_or_default();
    let options = [
        ("host", has_host),
        ("port", has_port),
        ("user", !user.is_empty()),
        ("password", !password.is_empty()),
        ("dbname", login_and_path.get_dbname().is_some()),
    ];
    let given = options.into_iter().filter(|(_, is_given)| *is_given);
    given.map(|(key, _)| key).collect()
}

fn query_of<'a>(options: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let pair = |(key, value)| format!("{key}={}&", utf8_percent_encode(value, NON_ALPHANUMERIC));
    options.map(pair).collect()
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
        hosts.extend(
            addresses
                .iter()
                .map(|address| Host::Tcp(address.to_string())),
        );
    }
    if hosts.is_empty() {
        return Err(invalid("it has no host, and PGHOST is not set"));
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

fn invalid(problem: impl Into<String>) -> Error {
    bad_url(Error::new(ErrorKind::InvalidInput, problem))
}

fn bad_url(error: Error) -> Error {
    error.with_context("bad PostgreSQL URL")
}

//! The options that a URL may have, and the variables that fill them in. Pure.

use std::collections::BTreeMap;
use std::path::Path;

use id_core::store::Finding;
use id_core::store::kit::{PlusSign, read_options};
use id_core::{Error, ErrorKind, Result};
use id_sql::Settings;

const STORE: &str = "schema, table, durability, timeout_ms, accept_risk";
/// Read by this crate.
const OURS: &str = "sslmode, sslrootcert, sslcert, sslkey, ssl_min_protocol_version, host, hostaddr, \
    port, fallback_application_name";
/// Passed on to the driver.
const DRIVERS: &str = "user, password, dbname, options, application_name, connect_timeout, \
    tcp_user_timeout, keepalives, keepalives_idle, keepalives_interval, keepalives_retries, \
    channel_binding, load_balance_hosts, sslnegotiation";

/// Other spellings: libpq's, sqlx's and Prisma's.
const ALIASES: [(&str, &str); 6] = [
    ("keepalives_count", "keepalives_retries"),
    ("ssl-mode", "sslmode"),
    ("ssl-root-cert", "sslrootcert"),
    ("ssl-ca", "sslrootcert"),
    ("ssl-cert", "sslcert"),
    ("ssl-key", "sslkey"),
];

/// Options that cannot matter here: some of libpq's, then those that tune other clients' pools.
/// Rust's text is UTF-8, so that is always the client's encoding.
const IGNORED: &str = "client_encoding, sslcompression, sslsni, krbsrvname, gsslib, gssdelegation, \
    pgbouncer, connection_limit, pool_timeout, socket_timeout, statement_cache_size, \
    max_connection_lifetime, max_idle_connection_lifetime, supa, statement-cache-capacity, \
    pool_max_conns, pool_min_conns, pool_max_conn_lifetime, pool_max_conn_idle_time, \
    pool_health_check_period, default_query_exec_mode, preparethreshold, uselibpqcompat";

/// Options of libpq's that are accepted with the values that ask for what the store does anyway.
/// The store always takes the primary.
const FIXED: [(&str, &str); 4] = [
    (
        "target_session_attrs",
        "any, read-write, read-only, primary, standby, prefer-standby",
    ),
    ("gssencmode", "disable, prefer"),
    ("sslcertmode", "allow"),
    ("ssl_max_protocol_version", "tlsv1.3"),
];

/// Options of libpq's that would be unsafe to ignore.
const UNSUPPORTED: &str =
    "passfile, service, require_auth, requirepeer, sslpassword, sslcrl, sslcrldir, replication";

/// These fill in whatever the URL leaves out.
const VARIABLES: [(&str, &str); 9] = [
    ("PGPASSWORD", "password"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGAPPNAME", "application_name"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
];

/// These count only if the URL names no host. A URL that names one must never lead to another
/// database, where its counters would start again.
const PLACE_VARIABLES: [(&str, &str); 5] = [
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGUSER", "user"),
    ("PGDATABASE", "dbname"),
];

/// Variables with which libpq would demand more of a connection than this store can, and the option
/// that overrules each. Unlike those options they are not refused, because they may be meant for psql.
const UNSUPPORTED_VARIABLES: [(&str, &str); 8] = [
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLMAXPROTOCOLVERSION", "ssl_max_protocol_version"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGSERVICE", "service"),
];

/// What `table` pairs with `key`.
fn look_up(table: &[(&str, &'static str)], key: &str) -> Option<&'static str> {
    let entry = table.iter().find(|(name, _)| *name == key);
    entry.map(|(_, paired)| *paired)
}

fn has(list: &str, word: &str) -> bool {
    list.split(", ").any(|known| known == word)
}

/// The options of a connection, by libpq's names.
#[derive(Default)]
pub(crate) struct Options(BTreeMap<String, String>);

impl Options {
    /// Reads the text after a URL's `?`.
    pub fn read(query: &str) -> Result<(Self, Settings)> {
        let mut options = BTreeMap::new();
        let mut settings = Settings::for_url();
        let invalid = |problem| Err(Error::new(ErrorKind::InvalidInput, problem));
        let read = |key: &str, value: &str| {
            let key = look_up(&ALIASES, key).unwrap_or(key);
            let word = value.trim().to_lowercase();
            match (key, look_up(&FIXED, key)) {
                (_, Some(values)) if has(values, &word) => {
                    options.insert(key.into(), word);
                }
                (_, Some(values)) => {
                    return invalid(format!("{key} must be one of: {values}"));
                }
                ("ssl", _) => match &*word {
                    "true" | "1" => {
                        options.entry("sslmode".into()).or_insert("require".into());
                    }
                    "false" | "0" => {}
                    _ => return invalid(format!("{key} must be true or false")),
                },
                _ if has(OURS, key) || has(DRIVERS, key) => {
                    options.insert(key.into(), value.into());
                }
                _ if has(IGNORED, key) => {}
                _ if has(UNSUPPORTED, key) => {
                    return invalid(format!("libpq's option {key} is not supported"));
                }
                _ => return settings.read(key, value),
            }
            Ok(true)
        };
        read_options(
            query,
            PlusSign::Literal,
            &format!("{STORE}, {OURS}, {DRIVERS}"),
            read,
        )?;
        Ok((Self(options), settings))
    }

    /// Adds the variables for what is missing. `given` has the options that the URL gives before its
    /// `?`, such as `host` and `password`.
    pub fn fill_in(&mut self, given: &[&str], variable: impl Fn(&str) -> Option<String>) {
        let names_host =
            given.contains(&"host") || self.get("host").or(self.get("hostaddr")).is_some();
        let place = PLACE_VARIABLES.into_iter().filter(|_| !names_host);
        for (name, key) in VARIABLES.into_iter().chain(place) {
            let is_missing = !given.contains(&key) && !self.0.contains_key(key);
            // libpq passes over such a file if it does not exist, unless the mode needs it.
            let is_of_use = |value: &String| match (key, self.get("sslmode")) {
                ("sslrootcert", Some("verify-ca" | "verify-full")) => !value.is_empty(),
                ("sslrootcert" | "sslcert" | "sslkey", _) => {
                    value == "system" || Path::new(value).exists()
                }
                _ => !value.is_empty(),
            };
            if let Some(value) = variable(name).filter(|value| is_missing && is_of_use(value)) {
                self.0.insert(key.into(), value);
            }
        }
        let requires_tls = variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1'));
        if requires_tls && self.get("sslrootcert") != Some("system") {
            self.0.entry("sslmode".into()).or_insert("require".into());
        }
    }

    /// A finding for each variable that psql would obey and the store does not. Call it after
    /// [`fill_in`](Self::fill_in).
    pub fn ignored_variables(&self, variable: impl Fn(&str) -> Option<String>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, key) in UNSUPPORTED_VARIABLES {
            let word = variable(name).unwrap_or_default().trim().to_lowercase();
            let is_met = look_up(&FIXED, key).is_some_and(|values| has(values, &word));
            if !word.is_empty() && !is_met && self.get(key).is_none() {
                findings.push(Finding::new(
                    format!("{name} is ignored, because libpq's {key} is not supported"),
                    "if the connection must obey it, go through a local proxy that does. Then, or \
                     if it need not, unset the variable for this program",
                ));
            }
        }
        findings
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn for_driver(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self
            .0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        all.filter(|(key, _)| has(DRIVERS, key))
    }
}

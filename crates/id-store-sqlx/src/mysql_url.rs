//! Reading a MySQL URL. sqlx would drop a misspelt option in silence. Pure.

use id_core::store::kit::{PlusSign, read_options, split_authority};
use id_core::{Error, ErrorKind, Result};
use id_sql::Settings;
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};

const ACCEPTED: &str =
    "table, timeout_ms, durability, accept_risk, socket, ssl-mode, ssl-ca, ssl-cert, ssl-key";

/// Other clients' options that cannot matter here.
const IGNORED: [&str; 9] = [
    "charset",
    "collation",
    "timezone",
    "time-zone",
    "statement-cache-capacity",
    "connection-limit",
    "pool-timeout",
    "parsetime",
    "servertimezone",
];

pub(crate) fn parse(url: &str) -> Result<(MySqlConnectOptions, Settings)> {
    read(url.trim()).map_err(|error| error.with_context("bad MySQL URL"))
}

fn read(url: &str) -> Result<(MySqlConnectOptions, Settings)> {
    let invalid = |problem: &str| Error::new(ErrorKind::InvalidInput, problem);
    let is_ours = |scheme: &str| matches!(&*scheme.to_lowercase(), "mysql" | "mariadb");
    let (_, text) = (url.split_once("://").filter(|(scheme, _)| is_ours(scheme)))
        .ok_or_else(|| invalid("it must start with mysql:// or mariadb://"))?;
    let (authority, rest) = split_authority(text)?;
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    if authority.is_empty() {
        return Err(invalid("it has no host"));
    }
    let options = format!("mysql://{authority}{path}").parse::<MySqlConnectOptions>();
    let mut options = options.map_err(|error| invalid(&error.to_string()))?;
    let mut settings = Settings::for_url();
    let mut has_mode = false;
    read_options(query, PlusSign::Space, ACCEPTED, |key, value| {
        let before = options.clone();
        let name = key.replace('_', "-");
        has_mode |= name == "ssl-mode" || name == "sslmode";
        options = match &*name {
            "ssl-mode" | "sslmode" => before.ssl_mode(value.trim().parse().map_err(|_| {
                invalid("ssl-mode must be one of: disabled, preferred, required, verify_ca, verify_identity")
            })?),
            "ssl-ca" | "sslca" => before.ssl_ca(value),
            "ssl-cert" | "sslcert" => before.ssl_client_cert(value),
            "ssl-key" | "sslkey" => before.ssl_client_key(value),
            "socket" => before.socket(value),
            other => return Ok(IGNORED.contains(&other) || settings.read(key, value)?),
        };
        Ok(true)
    })?;
    if !has_mode {
        options = checking_the_named_root(options);
    }
    Ok((options, settings))
}

/// Takes the strictest mode in place of the default one, if the options name a root certificate.
pub(crate) fn checking_the_named_root(options: MySqlConnectOptions) -> MySqlConnectOptions {
    let is_default = matches!(options.get_ssl_mode(), MySqlSslMode::Preferred);
    if is_default && options.get_socket().is_none() && has_ssl_ca(&options) {
        return options.ssl_mode(MySqlSslMode::VerifyIdentity);
    }
    options
}

/// sqlx tells only through a URL, and panics if the user or the host does not fit in one.
pub(crate) fn has_ssl_ca(options: &MySqlConnectOptions) -> bool {
    let url = options.clone().username("user").host("host").to_url_lossy();
    url.query_pairs().any(|(key, _)| key == "ssl-ca")
}

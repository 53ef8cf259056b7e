//! Where the counters are, and how to reach them.

use std::fmt;

use id_core::store::kit::StoreOptions;
use id_core::{Error, ErrorKind};
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::tls_settings::CertificateCheck;

/// What a URL says. It displays as the hosts, and never as the password.
pub(crate) struct Target {
    /// The driver's settings, once for each host.
    pub configs: Vec<Config>,
    /// Quoted, and with its schema, so that no role's search path leads to a second table.
    pub table: String,
    pub options: StoreOptions,
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    pub certificate_check: CertificateCheck,
}

impl Target {
    /// An error that names the hosts.
    pub fn error(&self, kind: ErrorKind, problem: impl Into<String>) -> Error {
        Error::new(kind, problem).with_context(self)
    }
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

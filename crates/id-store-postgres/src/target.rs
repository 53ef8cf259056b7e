//! The servers, and how to reach them.

use std::collections::HashMap;
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use id_core::store::Finding;
use id_core::store::kit::PasswordSource;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::tls_settings::TlsSettings;

/// What a URL says. It displays as the hosts, and never as the password.
pub(crate) struct Target {
    /// The driver's settings, once for each host.
    pub configs: Vec<Config>,
    /// For each host that was tried, whether it was down or a standby the last time.
    pub has_failed: Mutex<HashMap<usize, bool>>,
    /// Takes the place of the password in those settings.
    pub password: Option<PasswordSource>,
    pub timeout: Duration,
    pub tls: TlsSettings,
    /// What the environment asks for and the store cannot do.
    pub findings: Vec<Finding>,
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

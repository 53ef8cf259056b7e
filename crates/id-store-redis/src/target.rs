//! Where to connect.

use std::fmt;
use std::path::PathBuf;

use id_core::store::kit::StoreOptions;

/// Not `Debug`: it holds passwords.
pub(crate) struct Target {
    pub topology: Topology,
    pub hosts: Vec<Address>,
    pub login: Login,
    pub database: i64,
    pub tls: bool,
    pub cacert: Option<PathBuf>,
    pub prefix: String,
    pub options: StoreOptions,
}

/// A host and a port.
pub(crate) type Address = (String, u16);

#[derive(PartialEq)]
pub(crate) enum Topology {
    Single,
    Sentinel { master: String, login: Login },
    Cluster,
}

#[derive(Default, PartialEq)]
pub(crate) struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self
            .hosts
            .iter()
            .map(|(host, port)| format!("{host}:{port}"));
        let hosts = hosts.collect::<Vec<_>>().join(",");
        match &self.topology {
            Topology::Single => write!(f, "Redis at {hosts}"),
            Topology::Sentinel { master, .. } => write!(f, "Redis {master:?} through {hosts}"),
            Topology::Cluster => write!(f, "Redis Cluster at {hosts}"),
        }
    }
}

//! Where to connect, and how.

use std::fmt;
use std::path::PathBuf;

use id_core::Durability;
use id_core::store::kit::{PasswordSource, StoreOptions};

/// Everything that a URL says. It is not `Debug`, because it holds passwords.
pub(crate) struct Target {
    pub topology: Topology,
    /// The one server, the sentinels, or some nodes of the cluster. None is there twice.
    pub addresses: Vec<Address>,
    pub login: Login,
    pub database: u32,
    pub tls: Option<TlsSettings>,
    pub prefix: String,
    pub options: StoreOptions,
}

impl Target {
    pub fn is_guarded(&self) -> bool {
        self.options.durability == Durability::Guarded
    }

    /// Whether a primary is believed only while no majority can be replacing it.
    pub fn guards_against_partitions(&self) -> bool {
        self.is_guarded() && !self.options.accept_risk
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self.topology, Topology::Cluster)
    }
}

pub(crate) enum Topology {
    Single,
    Sentinel { master: String, login: Login },
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

#[derive(Default)]
pub(crate) struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
    /// If there is one, it takes the place of `password`.
    pub password_source: Option<PasswordSource>,
}

/// The URL options of the same names, which are also redis-cli's flags.
#[derive(Default)]
pub(crate) struct TlsSettings {
    pub cacert: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub insecure: bool,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } => write!(f, "{host}:{port}"),
            Self::Unix(path) => write!(f, "{path:?}"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<String> = self.addresses.iter().map(Address::to_string).collect();
        let addresses = addresses.join(",");
        match &self.topology {
            Topology::Single => write!(f, "Redis at {addresses}"),
            Topology::Sentinel { master, .. } => write!(f, "Redis {master:?} through {addresses}"),
            Topology::Cluster => write!(f, "Redis Cluster at {addresses}"),
        }
    }
}

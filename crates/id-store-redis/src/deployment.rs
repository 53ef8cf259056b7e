//! The servers behind a URL: one primary, or the primaries of a cluster.

use std::sync::Arc;

use id_core::Result;

use crate::cluster::Cluster;
use crate::script::{Invocation, RawReply};
use crate::server::Server;
use crate::target::{Target, Topology};

pub(crate) enum Deployment {
    OnePrimary(Arc<Server>),
    Cluster(Box<Cluster>),
}

/// A server that holds a share of the keys.
pub(crate) struct Primary {
    /// The lowest hash slot that it serves.
    pub first_slot: u16,
    pub server: Arc<Server>,
}

impl Deployment {
    /// Connects nothing yet.
    pub fn new(target: &Arc<Target>) -> Self {
        let server = match target.topology {
            Topology::Single => Server::at(target, target.addresses[0].clone()),
            Topology::Sentinel { .. } => Server::named_by_sentinels(target),
            Topology::Cluster => return Self::Cluster(Box::new(Cluster::new(target))),
        };
        Self::OnePrimary(Arc::new(server))
    }

    /// Runs the script on the server that has its keys. It is applied at most once.
    pub async fn run(&self, invocation: &Invocation) -> Result<RawReply> {
        match self {
            Self::OnePrimary(server) => server.call(|it| invocation.run(it)).await,
            Self::Cluster(cluster) => cluster.run(invocation).await,
        }
    }

    /// In the order of their slots. There is at least one.
    pub async fn primaries(&self) -> Result<Vec<Primary>> {
        match self {
            Self::OnePrimary(server) => Ok(vec![Primary {
                first_slot: 0,
                server: Arc::clone(server),
            }]),
            Self::Cluster(cluster) => cluster.primaries().await,
        }
    }

    /// Makes sure that a primary can be reached, that none is refused, and that the user may run
    /// `probe`.
    pub async fn check(&self, probe: &Invocation) -> Result<()> {
        match self {
            Self::OnePrimary(_) => self.run(probe).await.map(drop),
            Self::Cluster(cluster) => cluster.check(probe).await,
        }
    }
}

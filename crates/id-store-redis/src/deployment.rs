//! The servers behind a URL: one primary, or the primaries of a cluster.

use std::sync::Arc;

use id_core::Result;

use crate::batcher::Batcher;
use crate::cluster::Cluster;
use crate::keys;
use crate::request::{Outcome, Request};
use crate::server::{Primary, Server};
use crate::target::{Target, Topology};

pub(crate) enum Deployment {
    OnePrimary(Arc<Batcher>),
    Cluster(Box<Cluster>),
}

impl Deployment {
    /// Connects nothing yet.
    pub fn new(target: &Arc<Target>) -> Self {
        let server = match target.topology {
            Topology::Single => Server::at(target, target.addresses[0].clone()),
            Topology::Sentinel { .. } => Server::named_by_sentinels(target),
            Topology::Cluster => return Self::Cluster(Box::new(Cluster::new(target))),
        };
        Self::OnePrimary(Batcher::new(server, target.options.timeout))
    }

    /// Sends it to the server that has its keys. It is applied at most once.
    pub async fn run(&self, request: &Arc<Request>) -> Result<Outcome> {
        match self {
            Self::OnePrimary(batcher) => batcher.run(request).await,
            // Boxed, because a future that large is slow to allocate for a single server too.
            Self::Cluster(cluster) => Box::pin(cluster.run(request)).await,
        }
    }

    /// In the order of their slots. There is at least one.
    pub async fn primaries(&self) -> Result<Vec<Primary>> {
        match self {
            Self::OnePrimary(batcher) => Ok(vec![Primary {
                first_slot: 0,
                server: Arc::clone(&batcher.server),
            }]),
            Self::Cluster(cluster) => cluster.primaries().await,
        }
    }

    /// For each primary, a name that no record has and that it would hold.
    pub async fn unused_names(&self) -> Result<Vec<String>> {
        match self {
            Self::OnePrimary(_) => Ok(vec![keys::unused_name(0)]),
            Self::Cluster(cluster) => cluster.unused_names().await,
        }
    }

    /// Makes sure that a primary can be reached, that none is refused, and that the user may run
    /// `probe`.
    pub async fn check(&self, probe: &Arc<Request>) -> Result<()> {
        match self {
            Self::OnePrimary(_) => self.run(probe).await.map(drop),
            Self::Cluster(cluster) => cluster.check(probe).await,
        }
    }
}

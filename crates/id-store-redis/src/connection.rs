//! Reaching the primaries of each topology.

use std::collections::HashSet;
use std::sync::Arc;

use id_core::Result;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue,
    IntoConnectionInfo, RedisConnectionInfo, RedisResult, Value,
};

use crate::sentinel::Sentinel;
use crate::target::{Address, Login, Target, Topology};

#[derive(Clone)]
pub(crate) enum Connection {
    /// With the sentinel that named it, if one did.
    Server(MultiplexedConnection, Option<Arc<Sentinel>>),
    Cluster(ClusterConnection),
}

/// A server that holds a share of the keys.
pub(crate) struct Primary {
    /// The lowest hash slot that it serves.
    pub slot: u16,
    route: SingleNodeRoutingInfo,
}

impl Primary {
    /// Routed by address if the cluster gives one. By slot, the driver would ask another node in
    /// place of one that is down.
    fn new(slot: u16, host: Option<String>, port: u16) -> Self {
        let route = match host.filter(|it| !["", "?", "0.0.0.0", "::"].contains(&&**it)) {
            Some(host) => SingleNodeRoutingInfo::ByAddress { host, port },
            None => SingleNodeRoutingInfo::SpecificNode(Route::new(slot, SlotAddr::Master)),
        };
        Self { slot, route }
    }
}

impl Connection {
    /// Connects by way of `host`. A cluster's driver tries all hosts by itself.
    pub async fn open(target: &Target, host: &Address) -> Result<Self> {
        let failed = |error| target.failed(error);
        let sentinel = match &target.topology {
            Topology::Cluster => return cluster(target).await.map(Self::Cluster).map_err(failed),
            Topology::Single => None,
            Topology::Sentinel { master, login } => {
                let sentinel = server(target, host, login, 0).await.map_err(failed)?;
                Some(Arc::new(Sentinel::ask(sentinel, target, master).await?))
            }
        };
        let host = sentinel.as_ref().map_or(host, |it| &it.primary);
        let primary = server(target, host, &target.login, target.database).await;
        Ok(Self::Server(primary.map_err(failed)?, sentinel))
    }

    pub fn sentinel(&self) -> Option<Arc<Sentinel>> {
        match self {
            Self::Server(_, sentinel) => sentinel.clone(),
            Self::Cluster(_) => None,
        }
    }

    /// In the order of their slots.
    pub async fn primaries(&mut self) -> RedisResult<Vec<Primary>> {
        let Self::Cluster(cluster) = self else {
            return Ok(vec![Primary::new(0, None, 0)]);
        };
        let anyone = RoutingInfo::SingleNode(SingleNodeRoutingInfo::Random);
        let slots = cluster.route_command(redis::cmd("CLUSTER").arg("SLOTS").clone(), anyone);
        let mut ranges = Vec::new();
        for range in Vec::<Vec<Value>>::from_redis_value(slots.await?.extract_error()?)? {
            // The first slot, the last, then the primary's host, port and ID.
            if let [first, _, Value::Array(primary), ..] = &range[..]
                && let Some(primary) = primary.get(..3)
            {
                let primary: (Option<String>, u16, String) =
                    FromRedisValue::from_redis_value(Value::Array(primary.into()))?;
                ranges.push((u16::from_redis_value_ref(first)?, primary));
            }
        }
        ranges.sort_unstable();
        let mut seen = HashSet::new();
        let primary =
            |(slot, (host, port, id))| seen.insert(id).then(|| Primary::new(slot, host, port));
        Ok(ranges.into_iter().filter_map(primary).collect())
    }

    pub async fn ask<T: FromRedisValue>(&mut self, primary: &Primary, cmd: &Cmd) -> RedisResult<T> {
        match self {
            Self::Server(server, _) => cmd.query_async(server).await,
            Self::Cluster(cluster) => {
                let route = RoutingInfo::SingleNode(primary.route.clone());
                let reply = cluster.route_command(cmd.clone(), route);
                Ok(T::from_redis_value(reply.await?.extract_error()?)?)
            }
        }
    }
}

fn node(
    target: &Target,
    (host, port): &Address,
    login: &Login,
    database: i64,
) -> RedisResult<ConnectionInfo> {
    let address = match target.tls {
        false => ConnectionAddr::Tcp(host.clone(), *port),
        true => ConnectionAddr::TcpTls {
            host: host.clone(),
            port: *port,
            insecure: false,
            tls_params: None,
        },
    };
    let mut settings = RedisConnectionInfo::default().set_db(database);
    if let Some(username) = &login.username {
        settings = settings.set_username(username);
    }
    if let Some(password) = &login.password {
        settings = settings.set_password(password);
    }
    Ok(address.into_connection_info()?.set_redis_settings(settings))
}

async fn server(
    target: &Target,
    host: &Address,
    login: &Login,
    database: i64,
) -> RedisResult<MultiplexedConnection> {
    let client = client(target, node(target, host, login, database)?)?;
    // The link has the one timeout.
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    let connect = client.get_multiplexed_async_connection_with_config(&config);
    connect.await
}

#[cfg_attr(not(feature = "tls"), allow(unused_variables))]
fn client(target: &Target, node: ConnectionInfo) -> RedisResult<Client> {
    #[cfg(feature = "tls")]
    if let Some(certificates) = tls(target)? {
        return Client::build_with_tls(node, certificates);
    }
    Client::open(node)
}

async fn cluster(target: &Target) -> RedisResult<ClusterConnection> {
    let nodes = (target.hosts.iter()).map(|host| node(target, host, &target.login, 0));
    // No retries: the driver would send again what may have been applied. After a redirect, the
    // link connects anew and so learns the slots.
    let builder = ClusterClient::builder(nodes.collect::<RedisResult<Vec<_>>>()?)
        .retries(0)
        .connection_timeout(target.options.timeout / 3)
        .response_timeout(target.options.timeout);
    #[cfg(feature = "tls")]
    let builder = match tls(target)? {
        Some(certificates) => builder.certs(certificates),
        None => builder,
    };
    builder.build()?.get_async_connection().await
}

/// Reads `cacert` on every connection, so that a rotated file is picked up.
#[cfg(feature = "tls")]
fn tls(target: &Target) -> RedisResult<Option<redis::TlsCertificates>> {
    if !target.tls {
        return Ok(None);
    }
    // The driver uses the process's provider. This fails harmlessly if there is one.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let read = |path| {
        std::fs::read(path).map_err(|error| {
            let kind = redis::ErrorKind::InvalidClientConfig;
            (kind, "cacert cannot be read", format!("{path:?}: {error}"))
        })
    };
    Ok(Some(redis::TlsCertificates {
        client_tls: None,
        root_cert: target.cacert.as_ref().map(read).transpose()?,
    }))
}

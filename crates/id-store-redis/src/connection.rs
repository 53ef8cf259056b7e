//! Reaching the primaries of each topology.

use std::collections::BTreeMap;

use id_core::Result;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::sentinel::{SentinelClientBuilder, SentinelServerType};
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue,
    IntoConnectionInfo, RedisConnectionInfo, RedisResult, Value,
};

use crate::target::{Login, Target, Topology};

#[derive(Clone)]
pub(crate) enum Connection {
    Server(MultiplexedConnection),
    Cluster(ClusterConnection),
}

/// A primary, known by the lowest hash slot that it serves.
pub(crate) type Primary = u16;

impl Connection {
    pub async fn open(target: &Target) -> Result<Self> {
        let connect = async {
            let client = match &target.topology {
                Topology::Cluster => return cluster(target).await.map(Self::Cluster),
                Topology::Sentinel { master, login } => primary(target, master, login).await?,
                Topology::Single => single(target)?,
            };
            // The link has the one timeout.
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(None)
                .set_response_timeout(None);
            let server = client.get_multiplexed_async_connection_with_config(&config);
            server.await.map(Self::Server)
        };
        connect.await.map_err(|error| target.failed(error))
    }

    /// In ascending order.
    pub async fn primaries(&mut self) -> RedisResult<Vec<Primary>> {
        let Self::Cluster(cluster) = self else {
            return Ok(vec![0]);
        };
        let anyone = RoutingInfo::SingleNode(SingleNodeRoutingInfo::Random);
        let slots = cluster.route_command(redis::cmd("CLUSTER").arg("SLOTS").clone(), anyone);
        let mut lowest = BTreeMap::new();
        for range in Vec::<Vec<Value>>::from_redis_value(slots.await?.extract_error()?)? {
            // The first slot, the last, then the primary's host, port and ID.
            if let [first, _, Value::Array(primary), ..] = &range[..]
                && let Some(id) = primary.get(2)
            {
                let first = Primary::from_redis_value_ref(first)?;
                let known = lowest
                    .entry(String::from_redis_value_ref(id)?)
                    .or_insert(first);
                *known = first.min(*known);
            }
        }
        let mut primaries = Vec::from_iter(lowest.into_values());
        primaries.sort_unstable();
        Ok(primaries)
    }

    pub async fn ask<T: FromRedisValue>(&mut self, primary: Primary, cmd: &Cmd) -> RedisResult<T> {
        match self {
            Self::Server(server) => cmd.query_async(server).await,
            Self::Cluster(cluster) => {
                let node =
                    SingleNodeRoutingInfo::SpecificNode(Route::new(primary, SlotAddr::Master));
                let reply = cluster.route_command(cmd.clone(), RoutingInfo::SingleNode(node));
                Ok(T::from_redis_value(reply.await?.extract_error()?)?)
            }
        }
    }
}

fn addresses(target: &Target) -> impl Iterator<Item = ConnectionAddr> {
    let address = |(host, port)| match target.tls {
        false => ConnectionAddr::Tcp(host, port),
        true => ConnectionAddr::TcpTls {
            host,
            port,
            insecure: false,
            tls_params: None,
        },
    };
    target.hosts.iter().cloned().map(address)
}

fn nodes(target: &Target) -> RedisResult<Vec<ConnectionInfo>> {
    let mut settings = RedisConnectionInfo::default().set_db(target.database);
    if let Some(username) = &target.login.username {
        settings = settings.set_username(username);
    }
    if let Some(password) = &target.login.password {
        settings = settings.set_password(password);
    }
    let node = |it: ConnectionAddr| {
        Ok(it
            .into_connection_info()?
            .set_redis_settings(settings.clone()))
    };
    addresses(target).map(node).collect()
}

fn single(target: &Target) -> RedisResult<Client> {
    let node = nodes(target)?.remove(0);
    #[cfg(feature = "tls")]
    if let Some(certificates) = tls(target)? {
        return Client::build_with_tls(node, certificates);
    }
    Client::open(node)
}

/// Asks the sentinels anew each time, so that a failover is followed.
async fn primary(target: &Target, master: &str, login: &Login) -> RedisResult<Client> {
    type Builder = SentinelClientBuilder;
    type Setter = fn(Builder, String) -> Builder;
    let mut builder = Builder::new(addresses(target), master, SentinelServerType::Master)?
        .set_client_to_redis_db(target.database);
    let logins: [(_, Setter); 4] = [
        (
            &target.login.username,
            Builder::set_client_to_redis_username,
        ),
        (
            &target.login.password,
            Builder::set_client_to_redis_password,
        ),
        (&login.username, Builder::set_client_to_sentinel_username),
        (&login.password, Builder::set_client_to_sentinel_password),
    ];
    for (value, set) in logins {
        if let Some(value) = value {
            builder = set(builder, value.clone());
        }
    }
    #[cfg(feature = "tls")]
    if let Some(certificates) = tls(target)? {
        builder = builder
            .set_client_to_redis_tls_mode(redis::TlsMode::Secure)
            .set_client_to_redis_certificates(certificates.clone())
            .set_client_to_sentinel_certificates(certificates);
    }
    builder.build()?.async_get_client().await
}

async fn cluster(target: &Target) -> RedisResult<ClusterConnection> {
    // No retries: the driver would send again what may have been applied. After a redirect, the
    // link connects anew and so learns the slots.
    let builder = ClusterClient::builder(nodes(target)?)
        .retries(0)
        .connection_timeout(target.timeout / 3)
        .response_timeout(target.timeout);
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

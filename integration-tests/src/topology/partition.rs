//! A Sentinel group whose network can be split in two.

use std::net::Ipv4Addr;
use std::time::Duration;

use crate::{Port, Proxy, Redis, Sentinel, wait_until};

/// The address that each side's connections come from, by which a proxy tells the sides apart.
pub(super) const MINORITY: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
pub(super) const MAJORITY: Ipv4Addr = Ipv4Addr::LOCALHOST;

/// A primary and one sentinel on one side, and a replica and two sentinels on the other.
#[derive(Debug)]
pub struct Partition {
    primary: Member,
    replica: Member,
    /// The first is on the primary's side.
    sentinels: [Member; 3],
    /// How a client on the primary's side reaches each sentinel.
    minority_routes: [Proxy; 3],
}

/// A server that the others know only by the port of the proxy in front of it.
#[derive(Debug)]
struct Member {
    redis: Redis,
    proxy: Proxy,
}

impl Member {
    /// `settings` is given the proxy's port.
    fn start(side: Ipv4Addr, sentinel: bool, settings: impl Fn(u16) -> String) -> Self {
        let port = Port::reserve();
        let proxy = Proxy::start(port.get(), Duration::ZERO);
        let settings = format!("bind-source-addr {side}\n{}", settings(proxy.port()));
        let redis = Redis::launch_on(port, &settings, sentinel);
        Self { redis, proxy }
    }
}

impl Partition {
    /// Starts them all, with the network whole. The primary counts as down after `down_after_ms` of
    /// silence.
    pub fn start(down_after_ms: u32) -> Self {
        let primary = Member::start(MINORITY, false, |_| {
            "save \"\"\nrepl-diskless-sync-delay 0".into()
        });
        let primary_port = primary.proxy.port();
        let replica = Member::start(MAJORITY, false, |port| {
            format!("save \"\"\nreplicaof 127.0.0.1 {primary_port}\nreplica-announce-port {port}")
        });
        replica.redis.catch_up(&primary.redis);
        let settings = |port| {
            format!(
                "sentinel announce-ip 127.0.0.1\nsentinel announce-port {port}\n\
                 sentinel monitor ids 127.0.0.1 {primary_port} 2\n\
                 sentinel down-after-milliseconds ids {down_after_ms}\nsentinel failover-timeout ids 5000"
            )
        };
        let sentinels = [MINORITY, MAJORITY, MAJORITY].map(|it| Member::start(it, true, settings));
        for Member { redis, .. } in &sentinels {
            wait_until("the sentinel knows the replica", || {
                redis
                    .cli("SENTINEL REPLICAS ids")
                    .contains("master-link-status\nok")
            });
            Sentinel::wait_for_others(redis, 2);
        }
        // A client cannot choose the address that it comes from. So these lead it past the
        // primary's proxy, which would take it for one of the other side.
        let minority_routes = sentinels.each_ref().map(|sentinel| {
            let route = Proxy::start(sentinel.redis.port(), Duration::ZERO);
            route.replace(&primary_port.to_string(), &primary.redis.port().to_string());
            route
        });
        Self {
            primary,
            replica,
            sentinels,
            minority_routes,
        }
    }

    /// The URL for a client on the primary's side.
    pub fn minority_url(&self) -> String {
        url(self.minority_routes.each_ref())
    }

    /// The URL for a client on the replica's side.
    pub fn majority_url(&self) -> String {
        url(self.sentinels.each_ref().map(|it| &it.proxy))
    }

    /// The URLs for a client on the primary's side and for one on the other, each of which lists only
    /// one sentinel, on its own side.
    pub fn urls_of_one_sentinel(&self) -> [String; 2] {
        [&self.minority_routes[0], &self.sentinels[1].proxy].map(|sentinel| url([sentinel]))
    }

    /// Silences every link between the sides, and waits until the majority has promoted the replica.
    pub fn split(&self) {
        self.replica.redis.catch_up(&self.primary.redis);
        let [near, far @ ..] = &self.sentinels;
        for member in [&self.primary, near] {
            member.proxy.cut_off_from(MAJORITY.into());
        }
        for member in far.iter().chain([&self.replica]) {
            member.proxy.cut_off_from(MINORITY.into());
        }
        self.minority_routes[1..].iter().for_each(Proxy::cut_off);

        let names = |sentinel: &Member, server: &Member| {
            let named = sentinel.redis.cli("SENTINEL GET-MASTER-ADDR-BY-NAME ids");
            named.ends_with(&server.proxy.port().to_string())
        };
        wait_until("the replica is promoted", || {
            far.iter().all(|sentinel| names(sentinel, &self.replica))
        });
        assert!(names(near, &self.primary), "the news crossed the partition");
    }
}

fn url<const N: usize>(sentinels: [&Proxy; N]) -> String {
    let hosts = sentinels.map(|proxy| format!("127.0.0.1:{}", proxy.port()));
    format!("redis+sentinel://{}/ids", hosts.join(","))
}

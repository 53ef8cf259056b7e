//! Redis servers that work together.

mod partition;

use std::time::Duration;

pub use self::partition::Partition;
use self::partition::{MAJORITY, MINORITY};
use crate::process::{Port, wait_until};
use crate::{Proxy, Redis};

/// A primary, its replica, and a sentinel that watches them.
#[derive(Debug)]
pub struct Sentinel {
    /// The sentinel.
    pub sentinel: Redis,
    /// The first primary.
    pub primary: Redis,
    /// Its replica.
    pub replica: Redis,
}

impl Sentinel {
    /// Starts them. The primary counts as down after `down_after_ms` of silence.
    pub fn start(down_after_ms: u32) -> Self {
        let primary = Redis::start("");
        let replica = Redis::start(&format!("replicaof 127.0.0.1 {}", primary.port()));
        replica.catch_up(&primary);
        let settings = format!(
            "sentinel monitor ids 127.0.0.1 {} 1\n\
             sentinel down-after-milliseconds ids {down_after_ms}\n\
             sentinel failover-timeout ids 5000",
            primary.port()
        );
        let sentinel = Self::alone(&settings);
        wait_until("the sentinel knows the replica", || {
            sentinel
                .cli("SENTINEL REPLICAS ids")
                .contains("master-link-status\nok")
        });
        Self {
            sentinel,
            primary,
            replica,
        }
    }

    /// Starts just a sentinel, from lines of sentinel.conf.
    pub fn alone(settings: &str) -> Redis {
        Redis::launch(settings, true)
    }

    /// Waits until this many other sentinels have answered that one's pings.
    pub fn wait_for_others(sentinel: &Redis, count: usize) {
        wait_until("the sentinel hears the others", || {
            let others = sentinel.cli("SENTINEL SENTINELS ids");
            others.matches("last-ping-sent\n0\n").count() == count
                && !others.contains("disconnected")
        });
    }

    /// The URL, with no options.
    pub fn url(&self) -> String {
        format!("redis+sentinel://127.0.0.1:{}/ids", self.sentinel.port())
    }

    /// Kills the primary, and waits until the sentinel names the replica.
    pub fn fail_over(&mut self) {
        self.primary.kill();
        self.wait_for_switch();
    }

    /// Waits until the sentinel names the replica.
    pub fn wait_for_switch(&self) {
        let port = self.replica.port().to_string();
        wait_until("the replica is promoted", || {
            self.sentinel
                .cli("SENTINEL GET-MASTER-ADDR-BY-NAME ids")
                .ends_with(&port)
        });
    }
}

/// A Redis Cluster.
#[derive(Debug)]
pub struct Cluster {
    /// The primaries in the order of their slots, then the replica if there is one.
    pub nodes: Vec<Redis>,
    buses: Vec<Bus>,
}

/// The port on which a node hears the others. They know it only by the proxy in front of it.
#[derive(Debug)]
struct Bus {
    port: Port,
    proxy: Proxy,
}

impl Bus {
    fn reserve() -> Self {
        let port = Port::reserve();
        let proxy = Proxy::start(port.get(), Duration::ZERO);
        Self { port, proxy }
    }
}

impl Cluster {
    /// Three primaries with equal shares. `settings` are lines of redis.conf.
    pub fn start(settings: &str) -> Self {
        Self::form(&["0 5460", "5461 10922", "10923 16383"], 3, settings)
    }

    /// Two primaries, of which the first has all slots but one.
    pub fn of_two(settings: &str) -> Self {
        Self::form(&["0 16382", "16383 16383"], 2, settings)
    }

    /// As [`with_replica_and`](Self::with_replica_and), and the replica takes over quickly however
    /// much it lags.
    pub fn with_replica() -> Self {
        Self::with_replica_and("cluster-node-timeout 2000\ncluster-replica-validity-factor 0")
    }

    /// Three primaries, of which the first has all slots but two, and a replica.
    pub fn with_replica_and(settings: &str) -> Self {
        let cluster = Self::form(&["0 16381", "16382 16382", "16383 16383"], 4, settings);
        let (primary, replica) = (&cluster.nodes[0], &cluster.nodes[3]);
        replica.cli(&format!("CLUSTER REPLICATE {}", id(primary)));
        replica.catch_up(primary);
        for node in &cluster.nodes {
            wait_until("all know the replica", || {
                node.cli("CLUSTER NODES").contains("slave")
            });
        }
        cluster
    }

    fn form(shares: &[&str], size: usize, settings: &str) -> Self {
        let buses: Vec<Bus> = (0..size).map(|_| Bus::reserve()).collect();
        let node = |(index, bus): (usize, &Bus)| {
            let side = if index == 0 { MINORITY } else { MAJORITY };
            Redis::start(&format!(
                "cluster-enabled yes\ncluster-port {}\ncluster-announce-bus-port {}\n\
                 cluster-announce-ip 127.0.0.1\nbind-source-addr {side}\n{settings}",
                bus.port,
                bus.proxy.port()
            ))
        };
        let cluster = Self {
            nodes: buses.iter().enumerate().map(node).collect(),
            buses,
        };
        for (epoch, (node, share)) in (1..).zip(cluster.nodes.iter().zip(shares)) {
            node.cli(&format!("CLUSTER ADDSLOTSRANGE {share}"));
            node.cli(&format!("CLUSTER SET-CONFIG-EPOCH {epoch}"));
        }
        for (index, node) in cluster.nodes.iter().enumerate() {
            for (other, bus) in cluster.nodes.iter().zip(&cluster.buses).take(index) {
                let bus = bus.proxy.port();
                node.cli(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", other.port()));
            }
        }
        for node in &cluster.nodes {
            wait_until("the cluster is formed", || {
                let known = node.cli("CLUSTER NODES");
                is_up(node) && known.lines().count() == size && !known.contains("handshake")
            });
        }
        cluster
    }

    /// The URL, with no options.
    pub fn url(&self) -> String {
        let host = |node: &Redis| format!("127.0.0.1:{}", node.port());
        let hosts: Vec<String> = self.nodes.iter().map(host).collect();
        format!("redis+cluster://{}", hosts.join(","))
    }

    /// The index of the node that holds the counter `name`, which must exist.
    pub fn holder_of(&self, name: &str) -> usize {
        let holds = |node: &Redis| !node.cli(&format!("KEYS *{{{name}}}:def")).is_empty();
        self.nodes.iter().position(holds).unwrap()
    }

    /// Moves the keys in the slot of the counter `name` between two nodes, given by their indexes.
    /// The slot stays with the first, which answers `ASK`.
    pub fn begin_migration(&self, name: &str, from: usize, to: usize) {
        let (from, to) = (&self.nodes[from], &self.nodes[to]);
        let slot = from.cli(&format!("CLUSTER KEYSLOT {name}"));
        to.cli(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from)));
        from.cli(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to)));
        let keys = from.cli(&format!("CLUSTER GETKEYSINSLOT {slot} 100"));
        if !keys.is_empty() {
            let keys = keys.replace('\n', " ");
            from.cli(&format!(
                "MIGRATE 127.0.0.1 {}  0 60000 KEYS {keys}",
                to.port()
            ));
        }
    }

    /// Gives the slot to the second node.
    pub fn end_migration(&self, name: &str, from: usize, to: usize) {
        let (from, to) = (&self.nodes[from], &self.nodes[to]);
        let slot = from.cli(&format!("CLUSTER KEYSLOT {name}"));
        // The new owner raises its epoch above those that it knows, so it must know the old one's.
        let epoch = |node: &Redis| {
            let info = node.cli("CLUSTER INFO");
            let line = info.lines().find(|it| it.contains("current_epoch"));
            line.unwrap().to_owned()
        };
        wait_until("the epochs agree", || epoch(from) == epoch(to));
        for node in [to, from] {
            node.cli(&format!("CLUSTER SETSLOT {slot} NODE {}", id(to)));
        }
        let owner = format!("127.0.0.1:{}", to.port());
        for node in self
            .nodes
            .iter()
            .filter(|it| it.is_running() && it.port() != to.port())
        {
            wait_until("all know the slot's new owner", || {
                node.reply(&format!("GET {name}")).ends_with(&owner)
            });
        }
    }

    /// Silences the bus between the first primary and the other nodes. Clients still reach them all.
    pub fn cut_off_first(&self) {
        self.buses[0].proxy.cut_off();
        for bus in &self.buses[1..] {
            bus.proxy.cut_off_from(MINORITY.into());
        }
    }

    /// Kills the first primary, and waits until its replica serves.
    pub fn fail_over(&mut self) {
        self.nodes[0].kill();
        self.wait_for_promotion();
    }

    /// Waits until the replica serves in place of the first primary.
    pub fn wait_for_promotion(&self) {
        wait_until("the replica is promoted", || {
            self.nodes[3].info("role") == "master" && self.nodes[1..].iter().all(is_up)
        });
    }
}

fn id(node: &Redis) -> String {
    node.cli("CLUSTER MYID")
}

fn is_up(node: &Redis) -> bool {
    node.cli("CLUSTER INFO").contains("cluster_state:ok")
}

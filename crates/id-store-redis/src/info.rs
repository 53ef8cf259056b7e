//! What a server's INFO says about the promise. Pure.

use id_core::store::Finding;
use redis::InfoDict;

const USE_ANOTHER: &str = "use Redis, Valkey or PostgreSQL";
const SET_POLICY: &str = "set it to noeviction or a volatile-* policy";

/// The reply to INFO.
pub(crate) struct Info(pub InfoDict);

impl Info {
    fn field(&self, name: &str) -> Option<String> {
        self.0.get(name)
    }

    fn has(&self, name: &str, value: &str) -> bool {
        self.field(name).is_some_and(|found| found == value)
    }

    pub fn is_sentinel(&self) -> bool {
        self.has("redis_mode", "sentinel") || self.has("server_mode", "sentinel")
    }

    pub fn is_standalone(&self) -> bool {
        self.has("redis_mode", "standalone") || self.has("server_mode", "standalone")
    }

    pub fn is_replica(&self) -> bool {
        self.field("role").is_some_and(|role| role != "master")
    }

    pub fn is_cluster_node(&self) -> bool {
        self.has("cluster_enabled", "1")
    }

    pub fn has_replicas(&self) -> bool {
        self.0
            .get("connected_slaves")
            .is_some_and(|count: u32| count > 0)
    }

    pub fn has_no_append_only_file(&self) -> bool {
        self.has("aof_enabled", "0")
    }

    pub fn eviction_policy(&self) -> Option<String> {
        self.field("maxmemory_policy")
    }

    /// Whether it is certain that the server can evict a counter.
    pub fn evicts_any_key(&self) -> bool {
        self.eviction_policy()
            .is_some_and(|policy| policy.starts_with("allkeys-"))
    }

    /// Counters never expire, so a policy that evicts only keys that do is safe.
    pub fn eviction_risk(&self) -> Option<Finding> {
        let policy = self.eviction_policy()?;
        if policy == "noeviction" || policy.starts_with("volatile-") {
            return None;
        }
        let policy = policy.escape_debug();
        let problem = format!("its maxmemory-policy is {policy}, which can evict a counter");
        Some(Finding::new(problem, SET_POLICY))
    }

    /// Each reason why the promise is void on this server.
    pub fn risks(&self, guarded: bool) -> Vec<Finding> {
        let unnoticed_loss = self.why_a_loss_goes_unnoticed().filter(|_| guarded);
        let unnoticed_loss = unnoticed_loss.map(|why| {
            let problem = format!("{why}, so a guarded store cannot notice that it lost data");
            Finding::new(problem, USE_ANOTHER)
        });
        let risks = [
            self.unlocked_scripts(),
            self.eviction_risk(),
            unnoticed_loss,
        ];
        risks.into_iter().flatten().collect()
    }

    fn unlocked_scripts(&self) -> Option<Finding> {
        let problem = "it is Garnet, whose scripts do not lock their keys by default, so two \
                       clients can be granted the same IDs";
        let is_garnet = self.field("garnet_version").is_some();
        is_garnet.then(|| Finding::new(problem, USE_ANOTHER))
    }

    fn why_a_loss_goes_unnoticed(&self) -> Option<&'static str> {
        let replication_id = self.field("master_replid").unwrap_or_default();
        if self.field("dragonfly_version").is_some() {
            Some("it is Dragonfly, which keeps its replication ID across a failback")
        } else if self
            .field("storage_provider")
            .is_some_and(|provider| provider != "none")
        {
            Some("it is KeyDB with FLASH, which restores its replication ID when it starts")
        } else if replication_id.is_empty() {
            Some("it reports no replication ID, like Upstash and Kvrocks")
        } else if replication_id.bytes().all(|digit| digit == b'0') {
            Some("its replication ID is all zeros")
        } else {
            None
        }
    }
}

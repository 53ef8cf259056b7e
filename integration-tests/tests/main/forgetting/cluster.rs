//! Losses in a Redis Cluster that leave a replication ID as it was.

use std::time::Duration;

use id_core::ErrorKind::InDoubt;
use id_core::{HiLo, HiLoConfig, Recovery, Refill, admin};
use integration_tests::{Cluster, wait_until};

use crate::support::{connect, draw, fails};

/// The indexes of the nodes of `Cluster::with_replica`.
const PRIMARY: usize = 0;
const OTHER_PRIMARY: usize = 1;
const REPLICA: usize = 3;

fn manual() -> HiLoConfig {
    HiLoConfig::new("orders")
        .recovery(Recovery::Manual)
        .refill(Refill::fixed(1))
        .timeout(Duration::from_secs(60))
}

/// A new process, which remembers no grant, draws one ID.
async fn newcomer_draws(url: &str) -> id_core::Result<i64> {
    let hilo = HiLo::open(connect(url).await, manual()).await?;
    hilo.next_id().await
}

/// A replica that starts while its primary has no address never replicates, so it keeps the
/// replication ID from its snapshot when it is promoted.
#[tokio::test(flavor = "multi_thread")]
async fn a_replica_is_promoted_under_the_old_replication_id() {
    let mut cluster = Cluster::with_replica();
    let url = cluster.url();
    let hilo = HiLo::create(connect(&url).await, manual()).await.unwrap();
    let replication_id = cluster.nodes[PRIMARY].info("master_replid");
    let replica = &cluster.nodes[REPLICA];
    replica.catch_up(&cluster.nodes[PRIMARY]);
    replica.lag();
    replica.cli("SAVE");
    // The test decides when it takes over.
    replica.cli("CONFIG SET cluster-replica-no-failover yes");
    replica.cli("CONFIG REWRITE");
    assert_eq!(draw(3, async || hilo.next_id().await).await, [1, 2, 3]);

    cluster.nodes[REPLICA].kill();
    cluster.nodes[PRIMARY].kill();
    std::fs::remove_file(cluster.nodes[PRIMARY].file("nodes.conf")).unwrap();
    cluster.nodes[PRIMARY].restart();
    let replica = &mut cluster.nodes[REPLICA];
    replica.restart();
    wait_until(
        "the replica finds a stranger at its primary's address",
        || replica.cli("CLUSTER NODES").contains("noaddr"),
    );
    replica.cli("CLUSTER SAVECONFIG");
    replica.restart();
    replica.cli("CLUSTER FAILOVER TAKEOVER");
    cluster.wait_for_promotion();

    let promoted = &cluster.nodes[REPLICA];
    assert_eq!(promoted.info("master_replid"), replication_id);
    assert_eq!(promoted.cli("GET id:{orders}:mark"), "0");
    fails(newcomer_draws(&url).await, InDoubt, &["orders"]);
    admin::recover(connect(&url).await, "orders", 3)
        .await
        .unwrap();
    assert_eq!(newcomer_draws(&url).await.unwrap(), 4);
}

/// This is a stated limit. The first node has lost nothing and kept its incarnation, and a record
/// does not show where it has been.
#[tokio::test(flavor = "multi_thread")]
async fn a_slot_must_not_move_back_before_its_counters_are_recovered() {
    let mut cluster = Cluster::with_replica();
    let move_slot = |cluster: &Cluster, from, to| {
        cluster.begin_migration("orders", from, to);
        cluster.end_migration("orders", from, to);
    };
    let recover = async |url: &str, past| {
        admin::recover(connect(url).await, "orders", past)
            .await
            .unwrap();
    };
    let urls = ["recovered:", "forgotten:"].map(|it| format!("{}?prefix={it}", cluster.url()));
    let [recovered, forgotten] = &urls;
    move_slot(&cluster, PRIMARY, OTHER_PRIMARY);
    for url in &urls {
        HiLo::create(connect(url).await, manual()).await.unwrap();
        assert_eq!(newcomer_draws(url).await.unwrap(), 1);
    }

    move_slot(&cluster, OTHER_PRIMARY, PRIMARY);
    cluster.nodes[REPLICA].catch_up(&cluster.nodes[PRIMARY]);
    cluster.nodes[REPLICA].lag();
    for url in &urls {
        recover(url, 1).await;
        assert_eq!(newcomer_draws(url).await.unwrap(), 2);
    }
    cluster.fail_over();
    recover(recovered, 2).await;

    move_slot(&cluster, REPLICA, OTHER_PRIMARY);
    fails(newcomer_draws(recovered).await, InDoubt, &[]);
    assert_eq!(
        newcomer_draws(forgotten).await.unwrap(),
        2,
        "the limit is gone"
    );
}

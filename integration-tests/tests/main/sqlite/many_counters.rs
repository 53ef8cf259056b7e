//! Many counters, and many processes, on one file.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use id_core::{Sequence, SequenceConfig};
use id_store_sqlite::SqliteStore;
use integration_tests::{Backend, Watchdog, wait_until};
use tempfile::NamedTempFile;

use super::{rerun, scratch};
use crate::support::{Drawer, seeded};

const COUNTERS: usize = 1000;

async fn open_tenant(store: &SqliteStore, tenant: usize) -> Sequence {
    let config = SequenceConfig::new(format!("tenant/{tenant}")).create_if_missing(true);
    let config = config.cache(1).timeout(Duration::from_secs(60));
    Sequence::open(store.clone(), config).await.unwrap()
}

/// It runs in a process of its own, so that it counts no other test's threads.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn five_thousand_new_counters_need_one_thread() {
    let name = "many_counters::five_thousand_new_counters_need_one_thread";
    if rerun::runs_under("env", name) {
        let threads = || fs::read_dir("/proc/self/task").unwrap().count();
        let (before, (_folder, path)) = (threads(), scratch());
        let store = SqliteStore::open_or_create(path).await.unwrap();
        let draw = async |tenant| open_tenant(&store, tenant).await.next_value().await;
        for value in join_all((0..5000).map(draw)).await {
            assert_eq!(value.unwrap(), 1);
        }
        assert_eq!(threads() - before, 1);
    }
}

#[test]
fn thirty_two_clients_start_together_on_a_new_file() {
    for _ in 0..3 {
        let place = Backend::Sqlite.place();
        let start = |_| Drawer::start(place.url().unwrap(), "hilo --block 1 --count 50");
        let clients: Vec<Drawer> = (0..32).map(start).collect();
        let mut ids: Vec<i64> = clients.into_iter().flat_map(Drawer::finish).collect();
        ids.sort();
        assert_eq!(ids, Vec::from_iter(1..=32 * 50));
    }
}

/// A process that draws from every tenant's counter at once. It is the test that started it, run
/// again, so that test begins with [`draws_as_a_client`].
struct Client {
    _watchdog: Watchdog,
    child: Child,
    output: NamedTempFile,
}

impl Client {
    fn start(test: &str, path: &Path) -> Self {
        let output = NamedTempFile::new().unwrap();
        let mut command = rerun::command("env", test, path.to_str().unwrap());
        command.stdout(Stdio::null());
        let child = command.stderr(File::create(&output).unwrap()).spawn();
        let child = child.unwrap();
        Self {
            _watchdog: Watchdog::of(&child),
            child,
            output,
        }
    }

    /// Each tenant and value so far. A kill can leave half a line.
    fn draws(&self) -> Vec<(usize, i64)> {
        let text = fs::read_to_string(&self.output).unwrap();
        let lines = text.split_inclusive('\n');
        let pairs = lines.filter_map(|line| line.strip_suffix('\n')?.split_once(' '));
        let parse =
            |(tenant, value): (&str, &str)| (tenant.parse().unwrap(), value.parse().unwrap());
        pairs.map(parse).collect()
    }

    fn wait_for_draws(&mut self, count: usize) {
        wait_until("the client draws", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the client failed");
            self.draws().len() >= count
        });
    }

    fn kill(mut self) -> Vec<(usize, i64)> {
        self.child.kill().and(self.child.wait()).unwrap();
        self.draws()
    }
}

/// In a [`Client`], draws `count` values of each counter and returns true.
async fn draws_as_a_client(count: u64) -> bool {
    let Some(path) = rerun::argument() else {
        return false;
    };
    let store = SqliteStore::open_or_create(path).await.unwrap();
    let draw = async |tenant| {
        let sequence = open_tenant(&store, tenant).await;
        for _ in 0..count {
            let line = format!("{tenant} {}\n", sequence.next_value().await.unwrap());
            std::io::stderr().write_all(line.as_bytes()).unwrap();
        }
    };
    join_all((0..COUNTERS).map(draw)).await;
    true
}

#[tokio::test]
async fn four_processes_draw_exactly_one_to_n() {
    if draws_as_a_client(5).await {
        return;
    }
    let (_folder, path) = scratch();
    let start = |()| Client::start("many_counters::four_processes_draw_exactly_one_to_n", &path);
    let mut drawn = BTreeMap::<usize, Vec<i64>>::new();
    for mut client in [(); 4].map(start) {
        assert!(client.child.wait().unwrap().success());
        for (tenant, value) in client.draws() {
            drawn.entry(tenant).or_default().push(value);
        }
    }
    assert_eq!(drawn.len(), COUNTERS);
    for (tenant, mut values) in drawn {
        values.sort();
        assert_eq!(values, Vec::from_iter(1..=20), "tenant {tenant}");
    }
}

#[tokio::test]
async fn four_processes_killed_10_times() {
    if draws_as_a_client(u64::MAX).await {
        return;
    }
    let ((_folder, path), mut rng) = (scratch(), seeded());
    let start = |()| Client::start("many_counters::four_processes_killed_10_times", &path);
    let (mut clients, mut draws) = ([(); 4].map(start), Vec::new());
    for _ in 0..10 {
        let victim = &mut clients[rng.usize(..4)];
        victim.wait_for_draws(rng.usize(1..2 * COUNTERS));
        draws.extend(std::mem::replace(victim, start(())).kill());
    }
    // Every client still makes progress, so no kill left a lock behind and nobody starves.
    for client in &mut clients {
        client.wait_for_draws(client.draws().len() + COUNTERS);
    }
    draws.extend(clients.into_iter().flat_map(Client::kill));
    println!("{} values", draws.len());
    assert_eq!(HashSet::<_>::from_iter(&draws).len(), draws.len());
}

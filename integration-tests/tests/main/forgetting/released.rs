//! The released `idctl` beside this code, on one guarded store, as during a rolling deploy.

use std::process::Command;

use id_core::ErrorKind::InDoubt;
use id_core::admin::{self, State};
use id_core::store::Get;
use id_core::{HiLo, HiLoConfig, Recovery, Refill, Result, Sequence, Snowflake};
use integration_tests::{Postgres, Redis};
use tempfile::NamedTempFile;

use crate::support::{Store, connect, duplicates, fails};

/// `scripts/build-released` puts it there.
const RELEASED_IDCTL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/released/bin/idctl");

/// Each version creates one counter of each kind, named after both.
const CREATORS: [&str; 2] = ["old", "new"];
const KINDS: [&str; 4] = ["paced", "manual", "sequence", "snowflake"];

struct BothVersions {
    url: String,
    store: Store,
    drawn: Vec<(String, Vec<i64>)>,
}

impl BothVersions {
    async fn create_counters(url: String) -> Self {
        let names = CREATORS.map(|creator| KINDS.map(|kind| format!("{creator}-{kind}")));
        let both = Self {
            store: connect(&url).await,
            url,
            drawn: Vec::from_iter(names.concat().into_iter().map(|name| (name, Vec::new()))),
        };
        let store = || both.store.clone();
        let new_snowflake = tokio::spawn(Snowflake::create(store(), "new-snowflake"));
        for arguments in [
            "hilo old-paced",
            "hilo old-manual --recovery manual",
            "sequence old-sequence",
            "snowflake old-snowflake",
        ] {
            both.released(&format!("create {arguments}")).unwrap();
        }
        HiLo::create(store(), "new-paced").await.unwrap();
        let manual = HiLoConfig::new("new-manual").recovery(Recovery::Manual);
        HiLo::create(store(), manual).await.unwrap();
        Sequence::create(store(), "new-sequence").await.unwrap();
        new_snowflake.await.unwrap().unwrap().close().await.unwrap();
        both
    }

    /// What the released `idctl` prints, or its error.
    fn released(&self, arguments: &str) -> Result<String, String> {
        let mut idctl = Command::new(RELEASED_IDCTL);
        let output = idctl.env("ID_STORE", &self.url).args(arguments.split(' '));
        let output = output.output().expect("scripts/build-released was run");
        let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
        if output.status.success() {
            Ok(text(output.stdout))
        } else {
            Err(text(output.stderr))
        }
    }

    async fn draw_with_this_code(&self, name: &str) -> Result<i64> {
        let store = self.store.clone();
        if name.ends_with("sequence") {
            Sequence::open(store, name).await?.next_value().await
        } else if name.ends_with("snowflake") {
            let snowflake = Snowflake::open(store, name).await?;
            let id = snowflake.next_id().await?;
            snowflake.close().await.map(|()| id)
        } else {
            let config = HiLoConfig::new(name).refill(Refill::fixed(1));
            HiLo::open(store, config).await?.next_id().await
        }
    }

    async fn assert_ready_for_both(&self) {
        for (name, _) in &self.drawn {
            let described = admin::describe(self.store.clone(), name).await.unwrap();
            assert_eq!(described.state, State::Ready, "{name}");
            let shown = self.released(&format!("show {name} --json")).unwrap();
            assert!(shown.contains(r#""state":"ready""#), "{shown}");
        }
    }

    /// A recovery would make a paced counter skip, and would raise the mark of a Snowflake's name.
    async fn draw_in_turn_without_a_recovery(&mut self) {
        for index in 0..self.drawn.len() {
            let name = self.drawn[index].0.clone();
            let mark = async || {
                self.store
                    .get(Get::new(&name))
                    .await
                    .unwrap()
                    .value
                    .unwrap()
                    .mark
            };
            let (mark_before, mut ids) = (mark().await, Vec::new());
            for _ in 0..3 {
                ids.push(self.draw_with_this_code(&name).await.unwrap());
                ids.push(
                    self.released(&format!("next {name}"))
                        .unwrap()
                        .parse()
                        .unwrap(),
                );
            }
            let drawn = if name.ends_with("snowflake") { 0 } else { 6 };
            assert_eq!(mark().await - mark_before, drawn, "{name}");
            self.drawn[index].1.extend(ids);
        }
    }

    /// This code sees the loss first. Each version then recovers the counters that the other made.
    async fn recover(&mut self) {
        let self_recovering = self.drawn.iter().filter(|(name, _)| !is_manual(name));
        let draws = self_recovering.map(|(name, _)| self.draw_with_this_code(name));
        let mut first_ids = futures_util::future::join_all(draws).await.into_iter();
        for (name, ids) in self.drawn.iter().filter(|(name, _)| is_manual(name)) {
            fails(self.draw_with_this_code(name).await, InDoubt, &[]);
            let refusal = self.released(&format!("next {name}")).unwrap_err();
            assert!(refusal.contains("in doubt"), "{refusal}");
            let past = *ids.last().unwrap();
            if name.starts_with("new") {
                self.released(&format!("recover {name} --past {past}"))
                    .unwrap();
            } else {
                admin::recover(self.store.clone(), name, past)
                    .await
                    .unwrap();
            }
        }
        for (_, ids) in self.drawn.iter_mut().filter(|(name, _)| !is_manual(name)) {
            ids.push(first_ids.next().unwrap().unwrap());
        }
    }
}

fn is_manual(name: &str) -> bool {
    name.ends_with("manual") || name.ends_with("sequence")
}

/// `save` takes a backup, and `restore` goes back to it.
async fn share<S>(url: String, mut server: S, save: impl Fn(&S), restore: impl Fn(&mut S)) {
    let mut both = BothVersions::create_counters(url).await;
    both.assert_ready_for_both().await;
    both.draw_in_turn_without_a_recovery().await;
    save(&server);
    both.draw_in_turn_without_a_recovery().await;
    restore(&mut server);
    both.recover().await;
    both.draw_in_turn_without_a_recovery().await;
    both.assert_ready_for_both().await;
    for (name, ids) in &both.drawn {
        assert_eq!(duplicates(ids), 0, "{name}: {ids:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn on_redis_across_a_restart_from_a_snapshot() {
    let redis = Redis::start("");
    share(
        redis.url(),
        redis,
        |it| drop(it.cli("SAVE")),
        Redis::restart,
    )
    .await;
}

/// The released version cannot see this loss by itself.
#[tokio::test(flavor = "multi_thread")]
async fn on_postgres_across_a_restored_dump() {
    let (postgres, dump) = (Postgres::start(""), NamedTempFile::new().unwrap());
    let dump = dump.path().to_str().unwrap();
    let url = format!("{}?durability=guarded", postgres.url());
    let save = |it: &Postgres| drop(it.client("pg_dump", &["--format=custom", "--file", dump]));
    let restore = |it: &mut Postgres| drop(it.client("pg_restore", &["--clean", dump]));
    share(url, postgres, save, restore).await;
}

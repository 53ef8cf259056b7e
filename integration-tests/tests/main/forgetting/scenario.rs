//! Every kind of counter in use on one store, while a test makes the store forget.

use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use id_core::{
    ErrorKind, HiLo, HiLoConfig, Recovery, Refill, Sequence, SequenceConfig, Snowflake,
    SnowflakeConfig, admin,
};
use integration_tests::wait_until;

use crate::support::{Drawer, Store, connect, draw, duplicates, fails};

/// Two workers, so that a newcomer who wrongly finds a slot free is likely to share it.
const LAYOUT: &str = "timestamp:41,worker:1,sequence:8,tick_ms:10,epoch_ms:1700000000000";
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// What a newcomer drew, and whether it succeeded.
type Run = (Vec<i64>, bool);

/// One process that runs throughout, and short-lived ones that start one after another.
struct Crowd {
    veteran: Drawer,
    runs: Arc<Mutex<Vec<Run>>>,
    starter: JoinHandle<()>,
}

impl Crowd {
    fn start(url: &str, job: &str) -> Self {
        let veteran = Drawer::start(url, &format!("{job} --pause-ms 2 --keep-going"));
        let runs = Arc::new(Mutex::new(Vec::new()));
        let (url, job, log) = (
            url.to_owned(),
            format!("{job} --count 20"),
            Arc::downgrade(&runs),
        );
        let starter = thread::spawn(move || {
            while let Some(log) = Weak::upgrade(&log) {
                let mut newcomer = Drawer::start(&url, &job);
                let succeeded = newcomer.wait().success();
                log.lock().unwrap().push((newcomer.ids(), succeeded));
                drop(log);
                thread::sleep(Duration::from_millis(100));
            }
        });
        Self {
            veteran,
            runs,
            starter,
        }
    }

    /// Waits for a newcomer that starts from now on, then for the veteran.
    fn wait_for_progress(&mut self) {
        let begun = self.runs.lock().unwrap().len() + 1;
        let succeeded = || {
            self.runs
                .lock()
                .unwrap()
                .iter()
                .skip(begun)
                .any(|run| run.1)
        };
        wait_until("a new process draws", succeeded);
        let drawn = self.veteran.ids().len();
        self.veteran.wait_for(20);
        assert!(self.veteran.ids()[drawn..].is_sorted());
    }

    fn stop(mut self) -> Vec<i64> {
        let runs = self.runs.lock().unwrap().clone();
        drop(self.runs);
        self.starter.join().unwrap();
        (runs.into_iter().flat_map(|run| run.0))
            .chain(self.veteran.kill())
            .collect()
    }
}

pub struct Scenario {
    store: Store,
    crowds: [Crowd; 2],
    paced: (HiLo, Vec<i64>),
    manual: (HiLo, Vec<i64>),
    sequence: (Sequence, Vec<i64>),
    plain: Vec<i64>,
}

fn hilo(name: &str) -> HiLoConfig {
    HiLoConfig::new(name)
        .refill(Refill::fixed(1))
        .timeout(LONGEST_WAIT)
}

fn manual() -> HiLoConfig {
    hilo("manual").recovery(Recovery::Manual)
}

fn sequence() -> SequenceConfig {
    SequenceConfig::new("sequence").timeout(LONGEST_WAIT)
}

impl Scenario {
    pub async fn begin(url: &str) -> Self {
        let store = connect(url).await;
        let config = SnowflakeConfig::new("snowflake").layout(LAYOUT.parse().unwrap());
        Snowflake::create(store.clone(), config)
            .await
            .unwrap()
            .close()
            .await
            .unwrap();
        let paced = hilo("hilo").create_if_missing(true);
        let jobs = ["hilo --block 5", &format!("snowflake --layout {LAYOUT}")];
        let mut scenario = Self {
            paced: (HiLo::open(store.clone(), paced).await.unwrap(), Vec::new()),
            manual: (
                HiLo::create(store.clone(), manual()).await.unwrap(),
                Vec::new(),
            ),
            sequence: (
                Sequence::create(store.clone(), sequence()).await.unwrap(),
                Vec::new(),
            ),
            crowds: jobs.map(|job| Crowd::start(url, job)),
            plain: Vec::new(),
            store,
        };
        scenario
            .crowds
            .iter_mut()
            .for_each(Crowd::wait_for_progress);
        scenario
    }

    /// Has every counter grant some more. `plain` increments a counter that has no guard.
    pub async fn draw(&mut self, plain: impl Fn() -> String) {
        for (hilo, ids) in [&mut self.paced, &mut self.manual] {
            ids.extend(draw(20, async || hilo.next_id().await).await);
        }
        let (sequence, values) = &mut self.sequence;
        values.extend(draw(20, async || sequence.next_value().await).await);
        self.plain
            .extend((0..20).map(|_| plain().parse::<i64>().unwrap()));
        self.crowds.iter_mut().for_each(Crowd::wait_for_progress);
    }

    /// Call once the store is back. Manual counters must stop with `kind` until the remedy.
    pub async fn recover_from(&mut self, kind: ErrorKind) {
        let back = Instant::now();
        self.paced.1.push(self.paced.0.next_id().await.unwrap());
        println!("the paced HiLo granted again after {:?}", back.elapsed());

        let store = || self.store.clone();
        // Newcomers first, since a running handle would notice by its own grants, and tell them.
        fails(
            HiLo::open(store(), manual().create_if_missing(true)).await,
            kind,
            &[],
        );
        fails(
            Sequence::open(store(), sequence().create_if_missing(true)).await,
            kind,
            &[],
        );
        fails(self.manual.0.next_id().await, kind, &["manual"]);
        fails(self.sequence.0.next_value().await, kind, &["sequence"]);

        let last = |ids: &[i64]| *ids.last().unwrap();
        let (id, value) = (last(&self.manual.1), last(&self.sequence.1));
        if kind == ErrorKind::InDoubt {
            admin::recover(store(), "manual", id).await.unwrap();
            admin::recover(store(), "sequence", value).await.unwrap();
        } else {
            HiLo::create(store(), manual().start(id + 1)).await.unwrap();
            Sequence::create(store(), sequence().start(value + 1))
                .await
                .unwrap();
        }
    }

    pub async fn end(mut self, plain: impl Fn() -> String) {
        self.draw(plain).await;
        let [hilo, snowflake] = self.crowds.map(Crowd::stop);
        let paced = [hilo, self.paced.1].concat();
        println!(
            "{} paced IDs, {} Snowflake IDs",
            paced.len(),
            snowflake.len()
        );
        let guarded = [paced, snowflake, self.manual.1, self.sequence.1];
        assert_eq!(guarded.map(|ids| duplicates(&ids)), [0; 4]);
        assert!(duplicates(&self.plain) > 0, "the fault lost nothing");
    }
}

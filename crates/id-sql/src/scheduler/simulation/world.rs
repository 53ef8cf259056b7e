//! Callers, runtimes and paused time around the real scheduler, and the checks of every run.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use id_core::internal::lock;
use id_core::store::{Record, Reserve, Revision, Swap};
use id_core::{Error, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, advance, sleep, sleep_until, timeout};

use super::server::{Script, ScriptedDriver, Server};
use super::statements::{self, ScriptedSql};
use crate::batch::Request;
use crate::pool::Pool;
use crate::scheduler::Scheduler;

pub const TIMEOUT: Duration = Duration::from_secs(3);
/// Runtimes take turns to run this far, so their clocks differ by no more.
const STEP: Duration = Duration::from_millis(5);
/// How long a caller rests after an error, as a generator does.
const REST: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Call {
    Reserve,
    Create,
    Source,
}

/// Callers that each ask again and again, about the name `{prefix}/{its number}`.
#[derive(Clone, Copy)]
pub struct Group {
    pub call: Call,
    pub prefix: &'static str,
    pub count: usize,
    /// How long each waits before it leaves.
    pub patience: Duration,
}

impl Group {
    pub fn new(call: Call, prefix: &'static str, count: usize) -> Self {
        Self {
            call,
            prefix,
            count,
            patience: 10 * TIMEOUT,
        }
    }
}

#[derive(Default)]
pub struct Tally {
    pub served: usize,
    pub errors: Vec<Error>,
    pub slowest: Duration,
    pub slowest_served: Duration,
}

/// What the callers of one group have got.
#[derive(Clone, Default)]
pub struct Results(Arc<Mutex<Tally>>);

impl Results {
    /// Since it was last taken.
    pub fn take(&self) -> Tally {
        std::mem::take(&mut lock(&self.0))
    }
}

struct Client {
    scheduler: Arc<Scheduler>,
    last_id: AtomicI64,
    slowest: Mutex<Duration>,
}

impl Client {
    async fn call(&self, call: Call, name: &str) -> Result<()> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let revision = Revision::new(id);
        let request = match call {
            Call::Reserve => Request::Reserve(Reserve::new(name, revision, 1, 1)),
            Call::Create => Request::Swap(Swap::create(name, Record::new(0, "", revision))),
            Call::Source => {
                let input = name.to_owned();
                let alone = (self.scheduler).run_alone(Some(name), &input, |_, session, name| {
                    Box::pin(statements::take(session, id, name))
                });
                return alone.await;
            }
        };
        self.scheduler.call(request).await.map(drop)
    }

    async fn keep_calling(self: Arc<Self>, group: Group, name: String, results: Results) {
        sleep(REST.mul_f64(fastrand::f64())).await;
        loop {
            let began = Instant::now();
            let result = timeout(group.patience, self.call(group.call, &name)).await;
            let took = began.elapsed();
            let is_served = matches!(result, Ok(Ok(())));
            {
                let mut slowest = lock(&self.slowest);
                *slowest = took.max(*slowest);
                let mut tally = lock(&results.0);
                tally.slowest = tally.slowest.max(took);
                match result {
                    Ok(Ok(())) => {
                        tally.served += 1;
                        tally.slowest_served = tally.slowest_served.max(took);
                    }
                    Ok(Err(error)) => tally.errors.push(error),
                    Err(_left) => {}
                }
            }
            if !is_served {
                sleep(REST.mul_f64(0.5 + fastrand::f64())).await;
            }
        }
    }
}

pub struct World {
    /// The first lasts. The others can be ended.
    runtimes: Vec<Runtime>,
    now: Instant,
    client: Arc<Client>,
    server: Arc<Mutex<Server>>,
}

impl World {
    pub fn new(latency_ms: u64) -> Self {
        let server = Arc::<Mutex<Server>>::default();
        let driver = ScriptedDriver(Arc::clone(&server));
        let pool = Pool::new(Box::new(driver), Box::new(ScriptedSql), TIMEOUT);
        let mut world = Self {
            runtimes: Vec::new(),
            // A new runtime starts at the real time, and can only be moved forward.
            now: Instant::now() + Duration::from_secs(86_400),
            client: Arc::new(Client {
                scheduler: Scheduler::new(pool),
                last_id: AtomicI64::new(1),
                slowest: Mutex::default(),
            }),
            server,
        };
        world.start_runtime();
        world.follow(Script {
            latency: Duration::from_millis(latency_ms),
            ..Script::default()
        });
        world
    }

    pub fn server(&self) -> MutexGuard<'_, Server> {
        lock(&self.server)
    }

    pub fn follow(&self, script: Script) {
        self.server().script = script;
    }

    pub fn start_runtime(&mut self) {
        let mut builder = Builder::new_current_thread();
        let runtime = builder.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async { advance(self.now - Instant::now()).await });
        self.runtimes.push(runtime);
    }

    /// Ends the runtime that was started last, with its callers and its tasks.
    pub fn end_runtime(&mut self) {
        let runtime = self.runtimes.pop().unwrap();
        // What its tasks do as they are dropped must see the paused time.
        let handle = runtime.handle().clone();
        let _entered = handle.enter();
        drop(runtime);
    }

    /// Starts callers on the runtime that was started last.
    pub fn start(&self, group: Group) -> Results {
        self.start_on(self.runtimes.last().unwrap(), group)
    }

    pub fn start_on_first_runtime(&self, group: Group) -> Results {
        self.start_on(&self.runtimes[0], group)
    }

    fn start_on(&self, runtime: &Runtime, group: Group) -> Results {
        let results = Results::default();
        for number in 0..group.count {
            let name = format!("{}/{number}", group.prefix);
            runtime.spawn(Arc::clone(&self.client).keep_calling(group, name, results.clone()));
        }
        results
    }

    /// Lets time pass, and checks what must always hold.
    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        let step = if self.runtimes.len() == 1 {
            duration
        } else {
            STEP
        };
        while self.now < end {
            self.now += step;
            for runtime in &self.runtimes {
                runtime.block_on(async { sleep_until(self.now).await });
            }
        }
        let (repeated, connections) = {
            let server = self.server();
            (server.repeated.len(), server.most_connections)
        };
        assert_eq!(repeated, 0, "committed requests were sent again");
        assert!(connections <= 4, "{connections} connections");
        let slowest = *lock(&self.client.slowest);
        assert!(slowest <= TIMEOUT + STEP, "a call took {slowest:?}");
    }
}

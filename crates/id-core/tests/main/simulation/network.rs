//! One process's link to the store. Until the calm, it loses, delays and repeats messages.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use id_core::store::{Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait};
use id_core::{Durability, Error, ErrorKind, HiSource, Result};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{one_in, up_to};
use crate::support::ForgetfulStore;

/// Longer than any timeout, lease or recovery.
const LATEST_MS: u64 = 15_000;

#[derive(Clone, Copy)]
pub struct Weather {
    pub calm_at: Instant,
    /// One call in this many meets a fault.
    pub fault_odds: u32,
    /// How soon after the original a copy of a create arrives, if one can.
    pub repeat_create_ms: Option<u64>,
}

impl Weather {
    pub fn storm(length: Duration) -> Self {
        Self {
            calm_at: Instant::now() + length,
            fault_odds: fastrand::choice([4, 10, 40]).unwrap(),
            // A create and its recovery that both come again after a flush look like a rollback
            // that keeps the incarnation. Only the margin of 1 s covers that.
            repeat_create_ms: Some(900),
        }
    }

    pub fn is_calm(&self) -> bool {
        Instant::now() >= self.calm_at
    }
}

#[derive(Clone)]
pub struct Link {
    store: ForgetfulStore,
    weather: Weather,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy)]
struct State {
    cut_until: Instant,
    held_until: Instant,
}

impl Link {
    pub fn new(store: ForgetfulStore, weather: Weather) -> Self {
        let state = State {
            cut_until: Instant::now(),
            held_until: Instant::now(),
        };
        Self {
            store,
            weather,
            state: Arc::new(Mutex::new(state)),
        }
    }

    /// Fails every call for `length`.
    pub fn cut(&self, length: Duration) {
        self.state.lock().unwrap().cut_until = self.weather.calm_at.min(Instant::now() + length);
    }

    /// Holds back every request and reply for `length`, as pausing the process does.
    pub fn hold(&self, length: Duration) {
        self.state.lock().unwrap().held_until = Instant::now() + length;
    }

    fn state(&self) -> State {
        *self.state.lock().unwrap()
    }

    async fn resumed(&self) {
        while Instant::now() < self.state().held_until {
            sleep_until(self.state().held_until).await;
        }
    }

    async fn call<R: Clone + Send + Sync + 'static, T: Send + 'static>(
        &self,
        request: R,
        repeat_ms: Option<u64>,
        send: fn(&ForgetfulStore, R) -> BoxFuture<'_, Result<T>>,
    ) -> Result<T> {
        let lost = || Err(Error::new(ErrorKind::Unavailable, "the link failed"));
        // On a task of its own, so that it arrives even if the sender has given up or died.
        let send_after = |delay| {
            let (store, request) = (self.store.clone(), request.clone());
            tokio::spawn(async move {
                if one_in(2) {
                    // The worst moment to arrive is before anyone has noticed a loss.
                    let _ = timeout(delay, store.next_loss()).await;
                } else {
                    sleep(delay).await;
                }
                send(&store, request).await
            })
        };
        self.resumed().await;
        if Instant::now() < self.state().cut_until {
            return lost();
        }
        let faulty = !self.weather.is_calm() && one_in(self.weather.fault_odds);
        let delay = up_to(if one_in(3) { LATEST_MS } else { 1500 });
        let reply = match faulty.then(|| fastrand::u8(..6)) {
            Some(0) => lost(),
            Some(1) => send(&self.store, request).await.and(lost()),
            Some(2) => send_after(delay).await.unwrap(),
            Some(3) => {
                send_after(delay);
                lost()
            }
            Some(4) => {
                let reply = send(&self.store, request).await;
                sleep(delay).await;
                reply
            }
            fault => {
                if let (Some(_), Some(repeat_ms)) = (fault, repeat_ms) {
                    send_after(up_to(repeat_ms));
                }
                let reply = send(&self.store, request).await;
                sleep(up_to(10)).await;
                reply
            }
        };
        self.resumed().await;
        reply
    }
}

#[async_trait]
impl HiSource for Link {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.call(request, None, |store, it| store.get(it)).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        let repeat_ms = match request.if_revision {
            None => self.weather.repeat_create_ms,
            Some(_) => Some(LATEST_MS),
        };
        // Swaps are rare, and every recovery rests on them, so they meet more than their share.
        let mut link = self.clone();
        link.weather.fault_odds = 3;
        link.call(request, repeat_ms, |store, it| store.swap(it))
            .await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.call(request, None, |store, it| store.list(it)).await
    }

    fn durability(&self) -> Durability {
        self.store.durability()
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        self.call(request, Some(LATEST_MS), |store, it| store.reserve(it))
            .await
    }
}

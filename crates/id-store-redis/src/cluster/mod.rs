//! Sending each call to the node of a cluster that has its keys.
//!
//! Each node has its own connection, made when it is first needed, so a node that is down or silent
//! delays only the calls for its own slots. A call is sent to a second node only after a redirect,
//! by which the first says that it has not run it.
//!
//! The driver's cluster client does neither. It waits for every node when it connects, and it
//! follows redirects only if it may also resend what could have been applied.

mod node;
mod slots;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{select_ok, try_join, try_join_all};
use id_core::internal::lock;
use id_core::store::kit::first_to_succeed;
use id_core::{Error, ErrorKind, Result};
use tokio::time::{Instant, timeout, timeout_at};

use self::node::{Node, NodeAnswer};
use self::slots::{Redirect, SlotMap};
use crate::recent::Recent;
use crate::request::{Outcome, Request};
use crate::script::Route;
use crate::server::Primary;
use crate::target::{Address, Target};

/// Nodes that disagree about a slot could redirect a call for ever.
const MOST_REDIRECTS: usize = 5;

/// How often, at most, failing calls have the slot map read again.
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Cluster {
    target: Arc<Target>,
    nodes: Mutex<HashMap<Address, Arc<Node>>>,
    slot_map: Mutex<SlotMap>,
    last_refresh: Recent<()>,
}

impl Cluster {
    pub fn new(target: &Arc<Target>) -> Self {
        Self {
            target: Arc::clone(target),
            nodes: Mutex::default(),
            slot_map: Mutex::default(),
            last_refresh: Recent::new(),
        }
    }

    pub async fn run(&self, request: &Arc<Request>) -> Result<Outcome> {
        let deadline = Instant::now() + self.target.options.timeout;
        let slot = request.slot();
        let mut node = self.by(deadline, None, self.find_primary(slot)).await?;
        let mut route = Route::Direct;
        for _ in 0..=MOST_REDIRECTS {
            let answer = self.by(deadline, Some(&node), node.run(request, route));
            (node, route) = match answer.await? {
                NodeAnswer::Served(outcome) => return Ok(outcome),
                NodeAnswer::Redirected(Redirect::Ask(address)) => {
                    (self.node(&address), Route::Asking)
                }
                NodeAnswer::Redirected(Redirect::Moved(address)) => {
                    // The new map only spares later calls the detour, so this one goes on without.
                    let _ = self
                        .by(deadline, None, self.refresh(REFRESH_INTERVAL))
                        .await;
                    (self.node(&address), Route::Direct)
                }
            };
        }
        Err(self.broken(format!("its nodes disagree about who serves slot {slot}")))
    }

    pub async fn primaries(&self) -> Result<Vec<Primary>> {
        let deadline = Instant::now() + self.target.options.timeout;
        self.by(deadline, None, self.refresh(Duration::ZERO))
            .await?;
        let primary = |(first_slot, address)| Primary {
            first_slot,
            server: Arc::clone(self.node(address).server()),
        };
        Ok(lock(&self.slot_map).primaries().map(primary).collect())
    }

    pub async fn unused_names(&self) -> Result<Vec<String>> {
        self.primaries().await?;
        Ok(lock(&self.slot_map).unused_names())
    }

    /// One primary that is down must not keep a program from the rest. It is checked when it is
    /// next connected to, like any other.
    pub async fn check(&self, probe: &Arc<Request>) -> Result<()> {
        async fn connect(primary: &Primary) -> Result<()> {
            primary.server.call(|_| async { Ok(()) }).await
        }
        async fn refusal_of<T>(call: impl Future<Output = Result<T>>) -> Result<()> {
            match call.await {
                Err(error) if !error.is_retryable() => Err(error),
                _ => Ok(()),
            }
        }
        let primaries = self.primaries().await?;
        let connect_to_all = try_join_all(primaries.iter().map(connect).map(refusal_of));
        let refusals = try_join(connect_to_all, refusal_of(self.run(probe)));
        if let Ok(Err(refusal)) = timeout(self.target.options.timeout / 3, refusals).await {
            return Err(refusal);
        }
        let connect_to_any = select_ok(primaries.iter().map(connect).map(Box::pin));
        connect_to_any.await.map(drop)
    }

    async fn find_primary(&self, slot: u16) -> Result<Arc<Node>> {
        let known = || {
            lock(&self.slot_map)
                .primary_of(slot)
                .map(|address| self.node(address))
        };
        if let Some(node) = known().filter(|node| !node.last_call_failed()) {
            return Ok(node);
        }
        self.refresh(REFRESH_INTERVAL).await?;
        known().ok_or_else(|| self.broken(format!("no node serves slot {slot}")))
    }

    /// Reads the slot map from the first node to give one, unless that was done within `max_age`.
    async fn refresh(&self, max_age: Duration) -> Result<()> {
        let read_map = || async {
            let mut nodes = self.known_nodes();
            // A node that has just failed may be silent, or cut off with an old map.
            nodes.sort_by_cached_key(|node| node.last_call_failed());
            let attempts = nodes.iter().map(|node| node.slot_map()).collect();
            let slot_map = first_to_succeed(attempts, self.target.options.timeout).await?;
            *lock(&self.slot_map) = slot_map;
            let kept = self.known_nodes().into_iter();
            let kept = kept.map(|node| (node.address.clone(), node)).collect();
            *lock(&self.nodes) = kept;
            Ok(())
        };
        self.last_refresh.get(max_age, read_map).await
    }

    /// The nodes in the URL, then the other primaries.
    fn known_nodes(&self) -> Vec<Arc<Node>> {
        let listed = &self.target.addresses;
        let slot_map = lock(&self.slot_map);
        let primaries = slot_map.primaries().map(|(_, address)| address);
        let others = primaries.filter(|address| !listed.contains(address));
        let addresses = listed.iter().chain(others);
        addresses.map(|address| self.node(address)).collect()
    }

    fn node(&self, address: &Address) -> Arc<Node> {
        let mut nodes = lock(&self.nodes);
        let node = nodes.entry(address.clone());
        Arc::clone(node.or_insert_with(|| Arc::new(Node::new(&self.target, address))))
    }

    /// Ends one step of a call at the whole call's `deadline`. The error names the `node` that the
    /// step waited for, if it waited for one.
    async fn by<T>(
        &self,
        deadline: Instant,
        node: Option<&Node>,
        step: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        timeout_at(deadline, step).await.unwrap_or_else(|_| {
            let server =
                node.map_or_else(|| self.target.to_string(), |node| node.server().to_string());
            let timeout = self.target.options.timeout;
            let problem = format!("{server}: no answer within {timeout:?}");
            Err(Error::new(ErrorKind::Unavailable, problem)
                .with_remedy("check it, or raise timeout_ms"))
        })
    }

    fn broken(&self, problem: String) -> Error {
        Error::new(ErrorKind::Unavailable, problem)
            .with_context(&self.target)
            .with_remedy("check it with `redis-cli --cluster check`")
    }
}

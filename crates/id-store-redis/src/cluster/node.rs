//! One node of a cluster.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use id_core::{Error, ErrorKind, Result};
use redis::Value;

use super::slots::{Redirect, SlotMap};
use crate::batcher::Batcher;
use crate::connection::Connection;
use crate::errors::driver_error;
use crate::request::{Outcome, Request};
use crate::script::Route;
use crate::server::Server;
use crate::target::{Address, Target};

pub(super) struct Node {
    pub address: Address,
    batcher: Arc<Batcher>,
    last_call_failed: AtomicBool,
}

pub(super) enum NodeAnswer {
    Served(Outcome),
    Redirected(Redirect),
}

impl Node {
    pub fn new(target: &Arc<Target>, address: &Address) -> Self {
        let server = Server::at(target, address.clone());
        Self {
            address: address.clone(),
            batcher: Batcher::new(server, target.options.timeout),
            last_call_failed: AtomicBool::new(false),
        }
    }

    pub fn server(&self) -> &Arc<Server> {
        &self.batcher.server
    }

    /// If so, it may be down, and a replica may have taken over its slots.
    pub fn last_call_failed(&self) -> bool {
        self.last_call_failed.load(Relaxed)
    }

    pub async fn run(&self, request: &Arc<Request>, route: Route) -> Result<NodeAnswer> {
        let mut call = CallEnds::of(self);
        let outcome = match route {
            Route::Direct => self.batcher.run(request).await,
            // Boxed, because a migration is rare and this future is large.
            Route::Asking => Box::pin(self.batcher.run_alone(request, route)).await,
        };
        let answer = outcome.map(NodeAnswer::Served).or_else(|error| {
            let redirect =
                driver_error(&error).and_then(|cause| Redirect::read(cause, &self.address));
            redirect.map(NodeAnswer::Redirected).ok_or(error)
        })?;
        call.failed = false;
        Ok(answer)
    }

    pub async fn slot_map(&self) -> Result<SlotMap> {
        let read = |connection: Connection| async move {
            let reply: Vec<Vec<Value>> = connection.ask(redis::cmd("CLUSTER").arg("SLOTS")).await?;
            SlotMap::read(&reply, &self.address).ok_or_else(|| {
                Error::new(ErrorKind::Unavailable, "it knows of no hash slots")
                    .with_remedy("check it with `redis-cli --cluster check`")
            })
        };
        let mut call = CallEnds::of(self);
        let slot_map = self.server().call(read).await?;
        call.failed = false;
        Ok(slot_map)
    }
}

/// It acts when it is dropped, so that a call whose caller stopped waiting counts as failed.
struct CallEnds<'a> {
    node: &'a Node,
    failed: bool,
}

impl<'a> CallEnds<'a> {
    fn of(node: &'a Node) -> Self {
        Self { node, failed: true }
    }
}

impl Drop for CallEnds<'_> {
    fn drop(&mut self) {
        self.node.last_call_failed.store(self.failed, Relaxed);
    }
}

//! One node of a cluster.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use id_core::{Error, ErrorKind, Result};
use redis::Value;

use super::slots::{Redirect, SlotMap};
use crate::connection::Connection;
use crate::errors::driver_error;
use crate::script::{Invocation, RawReply};
use crate::server::Server;
use crate::target::{Address, Target};

pub(super) struct Node {
    pub address: Address,
    pub server: Arc<Server>,
    last_call_failed: AtomicBool,
}

pub(super) enum Answer {
    Ran(RawReply),
    Redirected(Redirect),
}

impl Node {
    pub fn new(target: &Arc<Target>, address: &Address) -> Self {
        Self {
            address: address.clone(),
            server: Arc::new(Server::at(target, address.clone())),
            last_call_failed: AtomicBool::new(false),
        }
    }

    /// If so, it may be down, and a replica may have taken over its slots.
    pub fn last_call_failed(&self) -> bool {
        self.last_call_failed.load(Relaxed)
    }

    /// `asking` is for a node that an `ASK` pointed to.
    pub async fn run(&self, invocation: &Invocation, asking: bool) -> Result<Answer> {
        self.call(|connection| async move {
            let reply = if asking {
                invocation.run_asking(connection).await
            } else {
                invocation.run(connection).await
            };
            // A redirect is no failure, so the connection stays.
            reply.map(Answer::Ran).or_else(|error| {
                let redirect =
                    driver_error(&error).and_then(|it| Redirect::read(it, &self.address));
                redirect.map(Answer::Redirected).ok_or(error)
            })
        })
        .await
    }

    pub async fn slot_map(&self) -> Result<SlotMap> {
        self.call(|connection| async move {
            let reply: Vec<Vec<Value>> = connection.ask(redis::cmd("CLUSTER").arg("SLOTS")).await?;
            SlotMap::read(&reply, &self.address).ok_or_else(|| {
                Error::new(ErrorKind::Unavailable, "it knows of no hash slots")
                    .with_remedy("check it with `redis-cli --cluster check`")
            })
        })
        .await
    }

    async fn call<T, F>(&self, work: impl FnOnce(Connection) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut outcome = RecordsOutcome {
            node: self,
            failed: true,
        };
        let result = self.server.call(work).await;
        outcome.failed = result.is_err();
        result
    }
}

/// It acts when it is dropped, so that a call whose caller stopped waiting counts as failed.
struct RecordsOutcome<'a> {
    node: &'a Node,
    failed: bool,
}

impl Drop for RecordsOutcome<'_> {
    fn drop(&mut self) {
        self.node.last_call_failed.store(self.failed, Relaxed);
    }
}

//! The part of the conformance suite that is only for guarded stores.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::retry::retry;
use crate::store::{GROUP_SEPARATOR, Get, Record, Reserve, Reserved, Revision, Swap, Witness};
use crate::{Durability, HiSource};

/// How long the store may take to come back after a loss.
const TIMEOUT: Duration = Duration::from_secs(60);
const LOSSES: usize = 3;

/// Writes to a store, which the hook of [`check_losses_are_noticed`] awaits and then loses.
pub type Writes = BoxFuture<'static, ()>;

/// Checks that a guarded store shows it whenever it has lost a write.
///
/// `lose` is called several times. It must await the writes that it is given, and then make the
/// store lose them: for example, it saves a snapshot, awaits them, and restarts the server from the
/// snapshot. After each loss, the store must report an [incarnation](Witness::incarnation) that it
/// has never had, unless the whole group of records is gone.
///
/// ```no_run
/// # struct Server;
/// # impl Server { fn save(&self) {} fn restart_from_saved(&self) {} }
/// # async fn test(store: id_core::MemoryStore, server: Server) {
/// id_core::testing::check_losses_are_noticed(store, async |writes| {
///     server.save();
///     writes.await;
///     server.restart_from_saved();
/// })
/// .await;
/// # }
/// ```
///
/// # Panics
/// If the store fails the check or is not guarded, or if the hook loses nothing.
pub async fn check_losses_are_noticed(
    store: impl HiSource + 'static,
    mut lose: impl AsyncFnMut(Writes),
) {
    let store: Arc<dyn HiSource> = Arc::new(store);
    assert_eq!(store.durability(), Durability::Guarded);
    let revision = Revision::new(1);
    let mut earlier_incarnations = Vec::new();
    for loss in 0..LOSSES {
        let name = format!("loss {loss}");
        let member = format!("{name}{GROUP_SEPARATOR}1");
        for name in [&name, &member] {
            let create = Swap::create(name, Record::new(0, "definition", revision));
            assert!(store.swap(create).await.unwrap().value);
        }
        earlier_incarnations.push(read(&*store, &name).await.1);

        let writer = Arc::clone(&store);
        let request = Reserve::new(&name, revision, 1, 1);
        lose(Box::pin(async move {
            let outcome = retry(TIMEOUT, || writer.reserve(request.clone())).await;
            assert!(matches!(outcome.unwrap().value, Reserved::Granted { .. }));
        }))
        .await;

        let (record, incarnation) = read(&*store, &name).await;
        assert!(
            record.as_ref().is_none_or(|record| record.mark == 0),
            "the hook did not lose the write"
        );
        let group_is_gone = record.is_none() && read(&*store, &member).await.0.is_none();
        assert!(
            group_is_gone || !earlier_incarnations.contains(&incarnation),
            "a write was lost, but the incarnation {incarnation:?} is not new"
        );
    }
}

/// The record, and the store's strongest incarnation.
async fn read(store: &dyn HiSource, name: &str) -> (Option<Record>, String) {
    let get = || store.get(Get::new(name).witness(true));
    let reply = retry(TIMEOUT, get).await.unwrap();
    let Witness {
        incarnation,
        long_incarnation,
        ..
    } = reply.witness.expect("a witness was asked for");
    (reply.value, long_incarnation.unwrap_or(incarnation))
}

//! Records and replies that the library must refuse, and leave as they are.

use id_core::ErrorKind::{Corrupt, NewerFormat, NotFound};
use id_core::store::{Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait};
use id_core::{Durability, ErrorKind, HiLo, HiLoConfig, HiSource, MemoryStore, Refill, Result};
use id_core::{Sequence, SequenceConfig, Snowflake, SnowflakeConfig, admin};

use crate::support::{assert_fails, record, tamper};

async fn open(store: &MemoryStore, kind: &str) -> Result<()> {
    let store = store.clone();
    match kind {
        "hilo" => {
            let config = HiLoConfig::new(kind).create_if_missing(true);
            HiLo::open(store, config).await.map(drop)
        }
        "sequence" => {
            let config = SequenceConfig::new(kind).create_if_missing(true);
            Sequence::open(store, config).await.map(drop)
        }
        _ => {
            let config = SnowflakeConfig::new(kind).create_if_missing(true);
            Snowflake::open(store, config).await.map(drop)
        }
    }
}

/// Returns the store, with the edited record still in it.
async fn assert_refused(
    kind: &str,
    edit: impl FnOnce(&mut Record),
    error: ErrorKind,
    why: &str,
) -> MemoryStore {
    let store = MemoryStore::new();
    open(&store, kind).await.unwrap();
    let edited = tamper(&store, kind, edit).await;
    for result in [
        open(&store, kind).await,
        admin::describe(store.clone(), kind).await.map(drop),
        admin::recover(store.clone(), kind, 5).await,
    ] {
        assert_fails(result, error, &[kind, why]);
    }
    assert_eq!(record(&store, kind).await, Some(edited));
    store
}

fn replace(old: &str, new: &str) -> impl FnOnce(&mut Record) {
    move |record| record.definition = record.definition.replace(old, new)
}

#[tokio::test]
async fn a_damaged_record_is_refused_untouched_and_can_be_dropped() {
    for (kind, old, new, why) in [
        ("hilo", "format=1", "", "no format"),
        ("hilo", "format=1", "format=0", "format is 0"),
        ("hilo", "kind=hilo", "kind=other", "other"),
        ("hilo", "size=1", "size=0", "increment size"),
        ("hilo", "start=1", "start=one", "start is \"one\""),
        ("hilo", "paced=", "extra=1&paced=", "extra"),
        ("hilo", "&guarded=false", "", "no guarded"),
        ("sequence", "increment=1", "increment=0", "increment"),
        ("sequence", "origin=1", "origin=0", "below min"),
        ("sequence", "spent=", "new_increment=2&spent=", "new_min"),
        ("snowflake", "41", "99", "layout"),
    ] {
        let store = assert_refused(kind, replace(old, new), Corrupt, why).await;
        admin::drop(store.clone(), kind).await.unwrap();
        assert_fails(admin::describe(store, kind).await, NotFound, &[]);
    }
    assert_refused("hilo", |it| it.mark = -1, Corrupt, "mark is -1").await;
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched_even_by_drop() {
    for kind in ["hilo", "sequence", "snowflake"] {
        let newer = replace("format=1", "format=2&novelty=1");
        let store = assert_refused(kind, newer, NewerFormat, "upgrade").await;
        assert_fails(admin::drop(store.clone(), kind).await, NewerFormat, &[]);
        assert!(record(&store, kind).await.is_some());
    }
}

#[tokio::test]
async fn a_running_handle_stops_at_a_damaged_mark() {
    let store = MemoryStore::new();
    let config = HiLoConfig::new("ids").refill(Refill::fixed(1));
    let handle = HiLo::create(store.clone(), config).await.unwrap();
    tamper(&store, "ids", |it| it.mark = -5).await;
    assert_fails(handle.next_id().await, Corrupt, &["\"ids\""]);
}

#[tokio::test]
async fn the_highest_mark_is_exhaustion_for_every_kind() {
    let store = MemoryStore::new();
    let config = HiLoConfig::new("a").increment_size(1000);
    let hilo = HiLo::create(store.clone(), config).await.unwrap();
    let config = SequenceConfig::new("b").increment(-7).cycle(true);
    let sequence = Sequence::create(store.clone(), config).await.unwrap();
    for name in ["a", "b"] {
        tamper(&store, name, |it| it.mark = i64::MAX).await;
        let described = admin::describe(store.clone(), name).await.unwrap();
        assert_eq!(described.state, admin::State::Exhausted);
    }
    assert_fails(hilo.next_id().await, ErrorKind::Exhausted, &[]);
    assert_fails(sequence.next_value().await, ErrorKind::Exhausted, &[]);
}

/// Grants one more than it was asked for, and never gives a witness.
struct SloppyStore(MemoryStore, Durability);

#[async_trait]
impl HiSource for SloppyStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.0.get(request.witness(false)).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.0.swap(request).await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.0.list(request).await
    }

    fn durability(&self) -> Durability {
        self.1
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        let mut reply = self.0.reserve(request).await?;
        if let Reserved::Granted { to, .. } = &mut reply.value {
            *to += 1;
        }
        Ok(reply)
    }
}

#[tokio::test]
async fn a_reply_that_breaks_the_contract_gives_no_id() {
    let store = |durability| SloppyStore(MemoryStore::new(), durability);
    let handle = HiLo::create(store(Durability::Trusted), "ids").await;
    assert_fails(handle.unwrap().next_id().await, Corrupt, &["conformance"]);
    let handle = HiLo::create(store(Durability::Guarded), "ids").await;
    assert_fails(handle, Corrupt, &["incarnation"]);
}

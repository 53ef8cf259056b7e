//! The checks behind `conformance_tests!`. Each panics if the store fails it. Not part of the
//! stable API.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::retry::retry;
use crate::store::{GROUP_SEPARATOR, Get, List, Record, Reserve, Reserved, Revision, Swap};
use crate::{HiLo, HiLoConfig, HiSource, Refill};

/// Gives a store the conformance suite as named tests, in a module `conformance`.
///
/// The argument is an expression for a new, empty store. It is evaluated once per test, inside a
/// tokio runtime, and may use `.await`. The tests cannot see whether a commit survives a crash:
/// test that yourself. For a guarded store, also run
/// [`check_losses_are_noticed`](crate::testing::check_losses_are_noticed).
///
/// ```
/// id_core::conformance_tests!(id_core::MemoryStore::new());
/// ```
#[macro_export]
macro_rules! conformance_tests {
    ($store:expr) => {
        $crate::conformance_tests!(@each $store;
            creates_only_what_is_absent
            swaps_only_what_is_expected
            reserves_by_the_rule
            reserve_needs_the_record_and_its_revision
            names_and_definitions_are_data
            lists_by_prefix_across_pages
            witnesses_every_reply
            concurrent_reservations_are_disjoint
            one_concurrent_swap_wins
            carries_a_generator
        );
    };
    (@each $store:expr; $($check:ident)*) => {
        #[cfg(test)]
        mod conformance {
            #[allow(unused_imports)]
            use super::*;
            $(
                #[test]
                fn $check() {
                    $crate::testing::conformance::block_on(async {
                        let store = ::std::sync::Arc::new($store);
                        $crate::testing::conformance::$check(store).await;
                    });
                }
            )*
        }
    };
}

type Store = Arc<dyn HiSource>;

const OLD: i64 = i64::MIN;
const NEW: i64 = i64::MAX;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Runs a check on a runtime of its own.
pub fn block_on<T>(check: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .worker_threads(2)
        .enable_all()
        .build()
        .unwrap()
        .block_on(check)
}

fn record(mark: i64, revision: i64) -> Record {
    Record::new(
        mark,
        format!("definition {revision}"),
        Revision::new(revision),
    )
}

async fn get(store: &Store, name: &str) -> Option<Record> {
    store.get(Get::new(name)).await.unwrap().value
}

async fn swap(store: &Store, swap: Swap) -> bool {
    store.swap(swap).await.unwrap().value
}

async fn list(store: &Store, prefix: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let mut cursor = None;
    for _ in 0..100_000 {
        let page = store.list(List::new(prefix, cursor)).await.unwrap();
        names.extend(page.names);
        cursor = page.next;
        if cursor.is_none() {
            return names;
        }
    }
    panic!("the listing of {prefix:?} does not end");
}

/// A record can be created once, and reads back as written.
pub async fn creates_only_what_is_absent(store: Store) {
    assert_eq!(get(&store, "a").await, None);
    assert!(swap(&store, Swap::create("a", record(7, OLD))).await);
    assert!(!swap(&store, Swap::create("a", record(0, NEW))).await);
    assert_eq!(get(&store, "a").await, Some(record(7, OLD)));

    let mut delete_absent = Swap::delete("a", Revision::new(OLD));
    delete_absent.if_revision = None;
    assert!(!swap(&store, delete_absent.clone()).await);
    delete_absent.name = "b".into();
    assert!(swap(&store, delete_absent).await);
    assert_eq!(get(&store, "b").await, None);
}

/// A swap compares the revision and, if asked, the mark. It can keep, lower or delete.
pub async fn swaps_only_what_is_expected(store: Store) {
    let old = Revision::new(OLD);
    let new = Revision::new(NEW);
    let big = i64::MAX - 1;
    assert!(!swap(&store, Swap::replace("a", old, record(1, NEW))).await);
    assert!(!swap(&store, Swap::delete("a", old)).await);
    assert_eq!(get(&store, "a").await, None);

    assert!(swap(&store, Swap::create("a", record(big, OLD))).await);
    let near = Revision::new(OLD + 1);
    assert!(!swap(&store, Swap::replace("a", near, record(1, NEW))).await);
    assert!(
        !swap(
            &store,
            Swap::replace("a", old, record(1, NEW)).if_mark(big - 1)
        )
        .await
    );
    assert!(!swap(&store, Swap::delete("a", near)).await);
    assert!(!swap(&store, Swap::delete("a", old).if_mark(big + 1)).await);
    assert_eq!(get(&store, "a").await, Some(record(big, OLD)));

    assert!(swap(&store, Swap::replace("a", old, record(1, NEW)).keep_mark()).await);
    assert_eq!(get(&store, "a").await, Some(record(big, NEW)));
    assert!(swap(&store, Swap::replace("a", new, record(0, OLD)).if_mark(big)).await);
    assert_eq!(get(&store, "a").await, Some(record(0, OLD)));
    assert!(swap(&store, Swap::delete("a", old).if_mark(0)).await);
    assert_eq!(get(&store, "a").await, None);
}

/// Floor, limit, least and most work as specified, exactly, up to `i64::MAX`.
pub async fn reserves_by_the_rule(store: Store) {
    const MAX: i64 = i64::MAX;
    const BIG: i64 = 1 << 53;
    let cases = [
        // mark, floor, least, most, limit: the span granted
        (0, 0, 1, 10, MAX, Some((0, 10))),
        (9, 100, 1, 10, MAX, Some((100, 110))),
        (100, 9, 1, 10, MAX, Some((100, 110))),
        (95, 0, 5, 10, 100, Some((95, 100))),
        (96, 0, 5, 10, 100, None),
        (0, 96, 5, 10, 100, None),
        (100, 0, 0, 10, 100, Some((100, 100))),
        (101, 0, 0, 10, 100, None),
        (5, 50, 0, 0, MAX, Some((50, 50))),
        (50, 5, 0, 0, MAX, Some((50, 50))),
        (0, -5, 2, 1, MAX, None),
        (0, 0, 1, 1, -1, None),
        (BIG, 0, 1, 1, MAX, Some((BIG, BIG + 1))),
        (BIG + 1, 0, 1, 2, BIG + 2, Some((BIG + 1, BIG + 2))),
        (BIG + 1, 0, 1, 1, BIG + 1, None),
        (MAX - 3, 0, 1, 10, MAX, Some((MAX - 3, MAX))),
        (MAX, 0, 1, 1, MAX, None),
        (0, MAX - 1, 1, u64::MAX, MAX, Some((MAX - 1, MAX))),
        (0, 0, MAX as u64, u64::MAX, MAX, Some((0, MAX))),
        (0, 0, u64::MAX, u64::MAX, MAX, None),
    ];
    for (index, (found, floor, least, most, limit, span)) in cases.into_iter().enumerate() {
        let name = index.to_string();
        assert!(swap(&store, Swap::create(&name, record(found, OLD))).await);
        let request = Reserve::new(&name, Revision::new(OLD), least, most)
            .floor(floor)
            .limit(limit);
        let expected = span.map_or(Reserved::Short { found }, |(from, to)| Reserved::Granted {
            found,
            from,
            to,
        });
        let outcome = store.reserve(request.clone()).await.unwrap().value;
        assert_eq!(outcome, expected, "{request:?}");
        let after = record(span.map_or(found, |(_, to)| to), OLD);
        assert_eq!(get(&store, &name).await, Some(after), "{request:?}");
    }
}

/// A reservation creates nothing, and changes nothing at another revision.
pub async fn reserve_needs_the_record_and_its_revision(store: Store) {
    let request = Reserve::new("a", Revision::new(NEW), 1, 1).floor(50);
    assert_eq!(
        store.reserve(request.clone()).await.unwrap().value,
        Reserved::Missing
    );
    assert_eq!(get(&store, "a").await, None);
    assert!(swap(&store, Swap::create("a", record(7, NEW - 1))).await);
    assert_eq!(
        store.reserve(request).await.unwrap().value,
        Reserved::Stale { found: 7 }
    );
    assert_eq!(get(&store, "a").await, Some(record(7, NEW - 1)));
}

/// Quotes, braces, wildcards, spaces and letter case mean nothing to the store.
pub async fn names_and_definitions_are_data(store: Store) {
    let odd = r#"a'b"; DROP|{x}|{}|}{|x|a*|a?|a[b]|a\|a%|a_|a%25|%7B|a:b/1|a:mark|a|a |$1|订单|Orders|orders|007|7"#;
    let mut names: BTreeSet<String> = odd.split('|').map(String::from).collect();
    names.insert(format!("a{GROUP_SEPARATOR}1"));
    names.insert(format!("{}{GROUP_SEPARATOR}{}", "n".repeat(255), u64::MAX));
    let written = |mark, name| Record::new(mark, format!(" {name}\r\n'\\' "), Revision::new(-1));
    for (mark, name) in (0..).zip(&names) {
        assert!(
            swap(&store, Swap::create(name, written(mark, name))).await,
            "{name:?}"
        );
        store
            .reserve(Reserve::new(name, Revision::new(-1), 1, 1))
            .await
            .unwrap();
    }
    for (mark, name) in (1..).zip(&names) {
        assert_eq!(get(&store, name).await, Some(written(mark, name)));
    }
    for prefix in names
        .iter()
        .map(String::as_str)
        .chain(["", "{", "订", "o", "*", "%", "z"])
    {
        let expected = names
            .iter()
            .filter(|name| name.starts_with(prefix))
            .cloned();
        assert_eq!(
            list(&store, prefix).await,
            expected.collect(),
            "prefix {prefix:?}"
        );
    }
}

/// A listing of several hundred names is complete, and has no others.
pub async fn lists_by_prefix_across_pages(store: Store) {
    let names: BTreeSet<String> = (0..600).map(|index| format!("m/{index}")).collect();
    for name in names
        .iter()
        .map(String::as_str)
        .chain(["m", "m0", "l", "n"])
    {
        assert!(swap(&store, Swap::create(name, record(0, OLD))).await);
    }
    assert_eq!(list(&store, "m/").await, names);
}

/// Every kind of reply carries a witness when asked, with one incarnation for a group and a time
/// within a day of this machine's.
pub async fn witnesses_every_reply(store: Store) {
    let mut witnesses = Vec::new();
    for name in [
        "a".to_string(),
        format!("a{GROUP_SEPARATOR}1"),
        format!("a{GROUP_SEPARATOR}2"),
    ] {
        // Absent the first time, present the second.
        for _ in 0..2 {
            witnesses.push(
                store
                    .get(Get::new(&name).witness(true))
                    .await
                    .unwrap()
                    .witness,
            );
            for (revision, least) in [(OLD, 1), (OLD, u64::MAX), (NEW, 1)] {
                let request = Reserve::new(&name, Revision::new(revision), least, least);
                witnesses.push(store.reserve(request.witness(true)).await.unwrap().witness);
            }
            let create = Swap::create(&name, record(0, OLD)).witness(true);
            witnesses.push(store.swap(create).await.unwrap().witness);
        }
    }
    let first = witnesses[0].clone().expect("a witness was asked for");
    for witness in witnesses {
        let witness = witness.expect("a witness was asked for");
        assert_eq!(witness.incarnation, first.incarnation);
        let apart = SystemTime::now()
            .duration_since(witness.time)
            .unwrap_or_else(|before| before.duration());
        assert!(apart < Duration::from_secs(24 * 3600), "{witness:?}");
    }
}

/// Clients that reserve at once get spans that do not overlap.
pub async fn concurrent_reservations_are_disjoint(store: Store) {
    assert!(swap(&store, Swap::create("a", record(0, OLD))).await);
    let client = async |store: Store, size| {
        let mut spans = Vec::new();
        for _ in 0..25 {
            let reserve = || store.reserve(Reserve::new("a", Revision::new(OLD), size, size));
            match retry(TIMEOUT, reserve).await.unwrap().value {
                Reserved::Granted { from, to, .. } => spans.push((from, to)),
                refused => panic!("{refused:?}"),
            }
        }
        spans
    };
    let clients: Vec<_> = (1..=8)
        .map(|size| tokio::spawn(client(store.clone(), size)))
        .collect();
    let mut spans = Vec::new();
    for client in clients {
        spans.extend(client.await.unwrap());
    }
    spans.sort_unstable();
    for pair in spans.windows(2) {
        assert!(
            pair[0].1 <= pair[1].0,
            "{:?} overlaps {:?}",
            pair[0],
            pair[1]
        );
    }
    assert!(get(&store, "a").await.unwrap().mark >= spans[spans.len() - 1].1);
}

/// Of clients that create a record at once, or swap the same mark, exactly one succeeds.
pub async fn one_concurrent_swap_wins(store: Store) {
    for mark in 0..20 {
        let request = match mark {
            0 => Swap::create("a", record(1, OLD)),
            _ => Swap::replace("a", Revision::new(OLD), record(mark + 1, OLD)).if_mark(mark),
        };
        let client = |_| {
            let store = store.clone();
            let request = request.clone();
            tokio::spawn(async move { swap(&store, request).await })
        };
        let mut winners = 0;
        for client in (0..8).map(client).collect::<Vec<_>>() {
            winners += u32::from(client.await.unwrap());
        }
        assert_eq!(winners, 1, "{request:?}");
    }
}

/// Two handles on one counter draw distinct IDs.
pub async fn carries_a_generator(store: Store) {
    let config = HiLoConfig::new("a")
        .refill(Refill::fixed(3))
        .timeout(TIMEOUT);
    let first = HiLo::create(store.clone(), config.clone()).await.unwrap();
    let second = HiLo::open(store, config).await.unwrap();
    let mut ids = BTreeSet::new();
    for handle in [&first, &second].repeat(10) {
        assert!(ids.insert(handle.next_id().await.unwrap()));
    }
}

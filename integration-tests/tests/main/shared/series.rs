//! One random series of operations, which every store must answer alike.

use std::collections::BTreeSet;

use fastrand::Rng;
use id_core::store::{Get, List, Record, Reserve, Revision, Swap};
use id_core::{HiSource, MemoryStore};
use integration_tests::Place;

use crate::support::seeded;

const NAMES: [&str; 5] = ["a", "A", "a\u{1f}1", "{a}'", "b"];

/// Near zero, near where doubles stop being exact, or near the end.
fn number(rng: &mut Rng) -> i64 {
    [0, 0, (1 << 53) - 20, i64::MAX - 40][rng.usize(..4)] + rng.i64(0..=40)
}

async fn answer(store: &dyn HiSource, mut rng: Rng) -> String {
    let name = rng.choice(NAMES).unwrap();
    let mut revision = || Revision::new(rng.choice([i64::MIN, 0, 0, 0, -1]).unwrap());
    let (old, new) = (revision(), revision());
    let current = store.get(Get::new(name)).await.unwrap().value;
    let record = Record::new(
        number(&mut rng),
        rng.choice(["", "x y", "'\\"]).unwrap(),
        new,
    );
    let mut swap = match rng.u8(..16) {
        0..3 => Swap::create(name, record),
        3..7 => Swap::replace(name, old, record),
        7 => Swap::delete(name, old),
        8 => {
            let (mut names, mut cursor) = (BTreeSet::new(), None);
            loop {
                let page = store.list(List::new(&name[..1], cursor)).await.unwrap();
                names.extend(page.names);
                cursor = page.next;
                if cursor.is_none() {
                    return format!("{names:?}");
                }
            }
        }
        _ => {
            let request = Reserve::new(name, old, rng.u64(..8), number(&mut rng) as u64);
            let request = request.floor(number(&mut rng) - 5).limit(number(&mut rng));
            let reserved = store.reserve(request.clone()).await.unwrap().value;
            return format!("{current:?} {request:?} {reserved:?}");
        }
    };
    swap.keep_mark = rng.bool();
    let mark = current.as_ref().map_or(0, |it| it.mark);
    swap.if_mark = rng.choice([None, Some(mark), Some(mark - 1)]).unwrap();
    format!(
        "{current:?} {swap:?} {}",
        store.swap(swap.clone()).await.unwrap().value
    )
}

pub async fn same_answers_as_memory(place: &Place) {
    let (store, model, mut rng) = (place.connect().await, MemoryStore::new(), seeded());
    let mut granted = 0;
    for step in 0..2000 {
        let rng = rng.fork();
        let expected = answer(&model, rng.clone()).await;
        assert_eq!(answer(&store, rng).await, expected, "step {step}");
        granted += usize::from(expected.contains("Granted"));
    }
    assert!(granted > 20, "only {granted} grants");
}

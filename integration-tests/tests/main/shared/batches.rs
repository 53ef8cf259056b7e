//! A store sends what the requests of one batch have in common only once.

use futures_util::future::join_all;
use id_core::HiSource;
use id_core::store::{Get, Record, Reserve, Reserved, Revision, Swap};
use integration_tests::Place;

pub async fn requests_that_wait_together_keep_their_own_rules(place: &Place) {
    let store = place.connect().await;
    let mut requests = Vec::new();
    let mut records = Vec::new();
    for number in 0..32_i64 {
        // With all that means something in an array or a literal.
        let name = format!(r#" {{NULL}}","{number}'\"#);
        let record = Record::new(number % 7, "", Revision::new(number % 3 - 1));
        let creation = store.swap(Swap::create(&name, record.clone()));
        assert!(creation.await.unwrap().value);
        // A Gray code, so that each request differs from the one before in at most one setting.
        let settings = (number / 2) ^ (number / 4);
        let is_set = |bit: u32| settings >> bit & 1 == 1;
        let least = if is_set(0) { 4 } else { 1 };
        let most = if is_set(1) { 9 } else { 4 };
        let request = Reserve::new(name, record.revision, least, most)
            .floor(if is_set(2) { 3 } else { 0 })
            .limit(if is_set(3) { 8 } else { 100 });
        requests.push(request);
        records.push(record);
    }
    let replies = join_all(
        requests
            .iter()
            .map(|request| store.reserve(request.clone())),
    )
    .await;
    for ((request, record), reply) in requests.iter().zip(records).zip(replies) {
        let expected = request.decide(Some(&record));
        assert_eq!(reply.unwrap().value, expected, "{request:?}");
        let stored = store.get(Get::new(&request.name)).await.unwrap().value;
        let mark = match expected {
            Reserved::Granted { to, .. } => to,
            _ => record.mark,
        };
        assert_eq!(stored.unwrap().mark, mark, "{request:?}");
    }
}

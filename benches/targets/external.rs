//! IDs from a table's own sequence.

use id_core::{ExternalConfig, ExternalIds, Refill, Scheme};
use integration_tests::{Postgres, Sources};

use crate::harness::{Bench, current_thread, postgres_client, repeat};
use crate::hilo::atomic_add;
use crate::report::Target::AtMost;

/// A sequence with this increment gives enough IDs for the whole measurement in one reservation.
const INCREMENT: u64 = 2_000_000;

pub async fn open(url: &str, refill: Refill) -> ExternalIds {
    let source = Sources::connect(url).await.column("orders", "id");
    ExternalIds::open(source, ExternalConfig::new(Scheme::Plain).refill(refill))
        .await
        .unwrap()
}

pub fn run(bench: &mut Bench) {
    let (server, runtime) = (Postgres::start(""), current_thread());
    server.sql("CREATE TABLE orders (id bigserial PRIMARY KEY); SELECT nextval('orders_id_seq')");
    server.sql(&format!(
        "CREATE SEQUENCE wide INCREMENT {INCREMENT}; SELECT nextval('wide')"
    ));

    let ids = runtime.block_on(async {
        let source = Sources::connect(&format!("{}?durability=trusted", server.url()))
            .await
            .sequence("wide")
            .unchecked();
        let config = ExternalConfig::new(Scheme::Pooled(INCREMENT)).refill(Refill::fixed(50_000));
        let ids = ExternalIds::open(source, config).await.unwrap();
        ids.next_id().await.unwrap();
        ids
    });
    let work = "A trusted ExternalIds::next_id while IDs are held";
    let draw = |count| runtime.block_on(async { repeat!(count, ids.next_id().await.unwrap()) });
    let times = bench.race(work, draw, |count| atomic_add(1, count));
    assert_eq!(ids.stats().waits, 1);
    bench.report.cost(work, times, "fetch_add", AtMost(1.3));

    let ids = runtime.block_on(open(&server.url(), Refill::fixed(1)));
    let client = runtime.block_on(postgres_client(&server.url()));
    let nextval = client.prepare("SELECT nextval('orders_id_seq') FROM generate_series(1, 6000)");
    let nextval = runtime.block_on(nextval).unwrap();
    let batched = async || {
        Vec::<i64>::from_iter(
            client
                .query(&nextval, &[])
                .await
                .unwrap()
                .iter()
                .map(|row| row.get(0)),
        )
    };
    let work = "ExternalIds::next_ids(6000) with nothing held";
    let times = bench.race(
        work,
        |count| runtime.block_on(async { repeat!(count, ids.next_ids(6000).await.unwrap()) }),
        |count| runtime.block_on(async { repeat!(count, batched().await) }),
    );
    bench
        .report
        .cost(work, times, "one batched nextval", AtMost(1.5));
}

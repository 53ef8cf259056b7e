//! A table's own sequence goes back while the server keeps running.

use std::sync::Arc;
use std::time::{Duration, Instant};

use id_core::Scheme;
use integration_tests::{SQLX, Sources};
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::callers::{Callers, Keys};
use super::{column, insert, shop};
use crate::support::warnings;

/// Three processes, one of them blocking, and a plain writer.
pub async fn writers_of_orders(url: &str) -> Callers {
    let mut callers = Callers::default();
    callers.add(url, "orders", Keys::of(column(url).await.unwrap()), 2);
    let on_sqlx = column(&format!("{SQLX}{url}")).await.unwrap();
    callers.add(url, "orders", Keys::of(on_sqlx), 60);
    let source = Sources::connect(url).await.column("orders", "id");
    let blocking = block_in_place(|| id_sync::ExternalIds::open(source, Scheme::Plain)).unwrap();
    callers.add(url, "orders", Keys::Blocking(Arc::new(blocking)), 10);
    callers.add(url, "orders", Keys::Nextval, 2);
    callers
}

async fn all_go_on_after(statement: &str) {
    let postgres = shop();
    let mut callers = writers_of_orders(&postgres.url()).await;
    let last_served = column(&postgres.url()).await.unwrap();
    callers.add(&postgres.url(), "orders", Keys::of(last_served.clone()), 10);
    callers.wait_for(20);
    // The worst moment: one handle holds a block that is past every key.
    let closed = callers.gate.write().await;
    for _ in 0..500 {
        last_served.next_id().await.unwrap();
    }
    let began = Instant::now();
    block_in_place(|| postgres.sql(statement));
    drop(closed);
    let ended = Instant::now();
    let new_process = column(&postgres.url()).await.unwrap();
    callers.assert_unharmed(began, ended).await;
    insert(&postgres, &new_process.next_ids(10).await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_runs_setval() {
    all_go_on_after("SELECT setval('orders_id_seq', max(id)) FROM orders").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_table_is_truncated_and_its_identity_restarted() {
    all_go_on_after("TRUNCATE orders RESTART IDENTITY").await;
}

#[tokio::test]
async fn a_quiet_handle_is_nextval_and_warns_once_of_a_set_back() {
    let postgres = shop();
    let orders = column(&postgres.url()).await.unwrap();
    let logged = warnings(async {
        for expected in [1, 2, 1, 2] {
            assert_eq!(orders.next_id().await.unwrap(), expected);
            insert(&postgres, &[expected]);
            if expected == 2 {
                postgres.sql("TRUNCATE orders RESTART IDENTITY");
            }
            sleep(Duration::from_millis(300)).await;
        }
    });
    assert_eq!(logged.await.lines().count(), 1);
    assert_eq!((orders.stats().held, orders.stats().recoveries), (0, 1));
}

#[tokio::test]
async fn keys_that_two_quiet_instances_draw_a_second_apart_are_in_order() {
    let postgres = shop();
    postgres.sql("ALTER TABLE orders ADD turn int");
    let url = postgres.url();
    let instances = [
        column(&url).await.unwrap(),
        column(&format!("{SQLX}{url}")).await.unwrap(),
    ];
    for turn in 1..=8 {
        // Enough for it to hold some, which it must not keep until its next turn.
        for _ in 0..6 {
            instances[turn % 2].next_id().await.unwrap();
        }
        let id = instances[turn % 2].next_id().await.unwrap();
        postgres.sql(&format!("INSERT INTO orders VALUES ({id}, {turn})"));
        sleep(Duration::from_secs(1)).await;
    }
    let newest_first = "SELECT array_agg(turn ORDER BY id DESC) FROM orders";
    assert_eq!(postgres.sql(newest_first), "{8,7,6,5,4,3,2,1}");
}

//! MySQL servers on which two clients can hold the lock on one row.

use std::time::Duration;

use futures_util::future::join_all;
use id_core::{
    Alteration, ExternalConfig, ExternalIds, HiLo, IdGenerator, Refill, Scheme, Sequence,
};
use id_core::{Result, admin};
use integration_tests::{Galera, MySql, Proxy, Router, Sources};
use sqlx::{Connection, MySqlConnection};
use tokio::time::sleep;

use crate::support::{connect, duplicates, orders};

const COUNTER_TABLE: &str =
    "CREATE TABLE hibernate (id int PRIMARY KEY, n bigint); INSERT INTO hibernate VALUES (1, 0)";
/// How many IDs one reservation gives.
const BLOCK: u64 = 10;

async fn ours(url: &str) -> Box<dyn IdGenerator> {
    let config = orders(BLOCK).timeout(Duration::from_secs(60));
    Box::new(HiLo::open(connect(url).await, config).await.unwrap())
}

async fn theirs(url: &str) -> Box<dyn IdGenerator> {
    let source = Sources::connect(url)
        .await
        .table("hibernate", "n")
        .unchecked();
    let config = ExternalConfig::new(Scheme::Plain).refill(Refill::fixed(BLOCK));
    Box::new(
        ExternalIds::open(source, config.timeout(Duration::from_secs(60)))
            .await
            .unwrap(),
    )
}

/// Each client draws `count` times, all at once.
async fn draw_together(clients: &[Box<dyn IdGenerator>], count: usize) -> Vec<Result<i64>> {
    let draws = join_all(clients.iter().map(async |client| {
        let mut drawn = Vec::new();
        while drawn.len() < count && drawn.last().is_none_or(Result::is_ok) {
            drawn.push(client.next_id().await);
        }
        drawn
    }));
    draws.await.into_iter().flatten().collect()
}

#[track_caller]
fn assert_all_served_once(drawn: Vec<Result<i64>>, count: usize) {
    let ids = Vec::from_iter(drawn.into_iter().map(Result::unwrap));
    assert_eq!((ids.len(), duplicates(&ids)), (count, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn galera_gives_no_value_twice_through_both_nodes() {
    let galera = Galera::start();
    galera.sql(COUNTER_TABLE);
    let [first, second] = galera.nodes.each_ref().map(MySql::url);
    // This store's connections are cut again and again, and each new one goes to the other node.
    let router = Router::start(&galera.nodes.each_ref().map(MySql::port));
    let alternating = format!("mysql://admin@127.0.0.1:{}/shop", router.port());
    let urls = [&first, &second, &first, &second, &alternating];
    for is_ours in [true, false] {
        let mut clients = Vec::new();
        for url in urls {
            clients.push(if is_ours {
                ours(url).await
            } else {
                theirs(url).await
            });
        }
        let alternate = async {
            loop {
                sleep(Duration::from_millis(300)).await;
                router.disconnect();
            }
        };
        tokio::select! {
            drawn = draw_together(&clients, 4000) => assert_all_served_once(drawn, 20_000),
            () = alternate => {}
        }
    }

    // A read waits for what the other node did, even while its own node applies nothing.
    let stores = [connect(&first).await, connect(&second).await];
    let numbers = Sequence::create(stores[0].clone(), "numbers")
        .await
        .unwrap();
    galera.sql("DO 0");
    let mut pause = MySqlConnection::connect(&second).await.unwrap();
    let stop_applying = sqlx::raw_sql("FLUSH TABLES WITH READ LOCK");
    stop_applying.execute(&mut pause).await.unwrap();
    assert_eq!(numbers.next_value().await.unwrap(), 1);
    let resume = async {
        sleep(Duration::from_secs(1)).await;
        pause.close().await.unwrap();
    };
    let (seen, ()) = tokio::join!(admin::describe(stores[1].clone(), "numbers"), resume);
    assert_eq!(seen.unwrap().position, Some(1));
    numbers
        .alter(Alteration::new().increment(10))
        .await
        .unwrap();
    assert_eq!(numbers.next_value().await.unwrap(), 11);
    admin::drop(stores[1].clone(), "numbers").await.unwrap();

    for (url, words) in [
        (first.clone(), "Hibernate"),
        (format!("{first}?accept_risk=true"), "two nodes"),
    ] {
        let findings = connect(&url).await.audit().await.unwrap();
        assert!(
            findings.last().unwrap().problem.contains(words),
            "{findings:?}"
        );
    }
    let with_batches = format!("{first}?accept_risk=true&table=batches");
    let clients = [ours(&with_batches).await, ours(&with_batches).await];
    assert_all_served_once(draw_together(&clients, 200).await, 400);
    assert_eq!(stores[0].durability(), id_core::Durability::Trusted);
}

/// TiDB takes no lock for those words. With another version's name, the store cannot know.
#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_ignores_the_lock_gives_no_value_twice() {
    let mysql = MySql::start("--version=10.11.0-Nameless");
    mysql.sql(COUNTER_TABLE);
    let proxy = Proxy::start(mysql.port(), Duration::ZERO);
    for words in ["FOR UPDATE SKIP LOCKED", "FOR UPDATE NOWAIT"] {
        proxy.replace(words, &" ".repeat(words.len()));
    }
    let url = format!(
        "mysql://admin@127.0.0.1:{}/shop?ssl-mode=disabled",
        proxy.port()
    );
    for is_named in [false, true] {
        if is_named {
            proxy.replace("Nameless", "TiDB-v85");
        }
        let clients = join_all([&url; 3].map(|url| ours(url))).await;
        assert_all_served_once(draw_together(&clients, 500).await, 1500);
        let clients = join_all([&url; 3].map(|url| theirs(url))).await;
        assert_all_served_once(draw_together(&clients, 500).await, 1500);
        let with_batches = connect(&format!("{url}&accept_risk=true")).await;
        let findings = with_batches.audit().await.unwrap();
        assert_eq!(
            findings
                .iter()
                .any(|finding| finding.problem.contains("TiDB")),
            is_named
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_that_becomes_myisam_under_running_clients_gives_no_value_twice() {
    let mysql = MySql::start("");
    let url = mysql.url();
    let clients = join_all([&url; 4].map(|url| ours(url))).await;
    let mut drawn = draw_together(&clients, 50).await;
    mysql.sql("ALTER TABLE id_records ENGINE=MyISAM");
    drawn.extend(draw_together(&clients, 2000).await);
    let ids = Vec::from_iter(drawn.iter().flatten().copied());
    assert_eq!(duplicates(&ids), 0);
    let error = drawn.into_iter().find_map(Result::err).unwrap();
    assert!(error.to_string().contains("MyISAM"), "{error}");
}

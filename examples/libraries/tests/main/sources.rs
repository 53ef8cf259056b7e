//! The conformance suite for sources: on those in memory, on the real ones, and on faulty ones.

use id_core::external::{Inspection, Take, Taken};
use id_core::store::async_trait;
use id_core::testing::{MemorySource, check_source};
use id_core::{ErrorKind, ExternalIds, ExternalSource, Result, Scheme};
use integration_tests::{MySql, Postgres, SQLX, Sources};

const COUNTER_TABLES: &str = "
    CREATE TABLE one_row (next_val bigint); INSERT INTO one_row VALUES (1);
    CREATE TABLE many_rows (name varchar(20) PRIMARY KEY, next_val int);
    INSERT INTO many_rows VALUES ('orders', 1), ('lines', 1)";

async fn check_tables(store: &Sources) {
    check_source(store.table("one_row", "next_val").unchecked()).await;
    let row = store.table("many_rows", "next_val").row("name", "orders");
    check_source(row.unchecked()).await;
}

#[tokio::test]
async fn those_in_memory_conform() {
    check_source(MemorySource::sequence("plain", 1)).await;
    check_source(MemorySource::sequence("pooled", 50).max(i32::MAX.into())).await;
    check_source(MemorySource::table("table", 1)).await;
}

#[tokio::test]
async fn those_of_postgres_conform() {
    let server = Postgres::start("");
    server.sql(COUNTER_TABLES);
    for driver in ["", SQLX] {
        server.sql(
            "DROP TABLE IF EXISTS orders; CREATE TABLE orders (id serial);
             DROP SEQUENCE IF EXISTS pooled; CREATE SEQUENCE pooled INCREMENT 50",
        );
        let store = Sources::connect(&format!("{driver}{}", server.url())).await;
        check_source(store.column("orders", "id")).await;
        check_source(store.sequence("pooled").unchecked()).await;
        check_tables(&store).await;
    }
}

#[tokio::test]
async fn those_of_mysql_conform() {
    let server = MySql::start("");
    server.sql(COUNTER_TABLES);
    check_tables(&Sources::connect(&server.url()).await).await;
}

#[tokio::test]
async fn one_in_memory_can_be_set_back() {
    let source = MemorySource::sequence("orders", 1);
    let orders = ExternalIds::open(source.clone(), Scheme::Plain)
        .await
        .unwrap();
    orders.next_ids(10).await.unwrap();
    source.set(1);
    let error = orders.next_ids(100_000).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InDoubt);
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    IgnoresTheLimit,
    IgnoresNeeded,
    DoesNotWrite,
    LosesUpdates,
}

struct Faulty {
    source: MemorySource,
    fault: Fault,
}

#[async_trait]
impl ExternalSource for Faulty {
    fn name(&self) -> &str {
        "faulty"
    }

    async fn inspect(&self) -> Result<Inspection> {
        self.source.inspect().await
    }

    async fn take(&self, mut request: Take) -> Result<Taken> {
        let read = self.inspect().await?.counter.last.unwrap();
        match self.fault {
            Fault::IgnoresTheLimit => request.limit = i64::MAX,
            Fault::IgnoresNeeded => request.needed = 0,
            Fault::DoesNotWrite => return MemorySource::table("copy", read).take(request).await,
            Fault::LosesUpdates => {
                tokio::task::yield_now().await;
                self.source.set(read);
            }
        }
        self.source.take(request).await
    }
}

#[tokio::test]
async fn a_faulty_one_fails_and_the_rule_is_named() {
    for (fault, rule) in [
        (Fault::IgnoresTheLimit, "as many values as"),
        (Fault::IgnoresNeeded, "as many values as"),
        (Fault::DoesNotWrite, "must stand at its last value"),
        (Fault::LosesUpdates, "given twice"),
    ] {
        let source = MemorySource::table("table", 1);
        let checked = tokio::spawn(check_source(Faulty { source, fault })).await;
        let failure = checked.unwrap_err().to_string();
        assert!(failure.contains(rule), "{failure}");
    }
}

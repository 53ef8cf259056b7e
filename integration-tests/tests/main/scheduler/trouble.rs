//! Locked rows and missing privileges, which must trouble only their own callers.

use std::time::Duration;

use futures_util::future::join_all;
use id_core::ErrorKind::{Refused, Unavailable};
use id_core::admin::Bulk;
use id_core::store::Reserve;
use id_core::{ExternalIds, ExternalSource, HiSource, Keyed, Scheme, Sequence, SequenceConfig};
use integration_tests::{Sources, SqlServer};

use super::{as_app, behind_a_proxy, create_records};
use crate::sql::{Other, on_every_driver};
use crate::support::{Store, connect, fails};

on_every_driver!([
    a_fifth_of_the_rows_locked_fails_only_their_callers,
    locked_rows_of_another_application_delay_no_new_tenant,
    a_source_without_its_privilege_costs_no_connection,
    a_revoked_privilege_refuses_every_waiting_request,
    one_locked_row_fails_alone_in_a_bulk_call,
]);

fn tenants(store: impl HiSource + 'static) -> Keyed<Sequence> {
    Keyed::new(store, SequenceConfig::new("no").create_if_missing(true))
}

/// A transaction that has made this update, and is still open.
async fn lock(server: &SqlServer, updates: &str) -> Other {
    let mut other = Other::connect(server).await;
    other.run(&format!("BEGIN; {updates}")).await;
    other
}

async fn reserve_all(store: &Store, requests: &[Reserve]) -> Vec<id_core::Result<()>> {
    let reserve = async |request: &Reserve| store.reserve(request.clone()).await.map(drop);
    join_all(requests.iter().map(reserve)).await
}

async fn a_fifth_of_the_rows_locked_fails_only_their_callers(server: SqlServer) {
    let store = connect(&server.url()).await;
    let requests = create_records(&store, 100).await;
    let (locked, free) = requests.split_at(20);
    let update = |request: &Reserve| {
        let name = &request.name;
        format!("UPDATE id_records SET mark = 5 WHERE name = '{name}'; ")
    };
    let _other = lock(&server, &String::from_iter(locked.iter().map(update))).await;
    let blocked = tokio::spawn({
        let store = store.clone();
        let locked = locked.to_vec();
        async move { reserve_all(&store, &locked).await }
    });
    let mut rounds = 0;
    while !blocked.is_finished() {
        for result in reserve_all(&store, free).await {
            result.unwrap();
        }
        rounds += 1;
    }
    assert!(rounds > 8, "{rounds} rounds");
    for result in blocked.await.unwrap() {
        fails(result, Unavailable, &["holds a lock"]);
    }
}

async fn locked_rows_of_another_application_delay_no_new_tenant(server: SqlServer) {
    let rows = Vec::from_iter((0..=20).map(|row| format!("('{row}', 1)")));
    server.sql(&format!(
        "CREATE TABLE hibernate_sequences (name varchar(20) PRIMARY KEY, next_val bigint); \
         INSERT INTO hibernate_sequences VALUES {}",
        rows.join(",")
    ));
    let sources = Sources::connect(&server.url()).await;
    let numbers = match sources.clone() {
        Sources::TokioPostgres(store) => tenants(store),
        Sources::Sqlx(store) => tenants(store),
    };
    numbers.get("old").await.unwrap();
    let mut handles = Vec::new();
    for row in 0..=20 {
        let source = sources.table("hibernate_sequences", "next_val");
        let source = source.row("name", row.to_string()).unchecked();
        handles.push(ExternalIds::open(source, Scheme::Plain).await.unwrap());
    }
    let free = handles.pop().unwrap();
    let update =
        |row| format!("UPDATE hibernate_sequences SET next_val = 9999 WHERE name = '{row}'; ");
    let _other = lock(&server, &String::from_iter((0..20).map(update))).await;
    let draw = |handle: ExternalIds| tokio::spawn(async move { handle.next_ids(5000).await });
    let blocked = Vec::from_iter(handles.into_iter().map(draw));

    // Behind the locks, each of these would take seconds.
    for tenant in 0..3 {
        let sequence = numbers.get(&tenant.to_string()).await.unwrap();
        assert_eq!(sequence.next_value().await.unwrap(), 1);
        free.next_ids(5000).await.unwrap();
    }
    assert!(!blocked.iter().any(|draw| draw.is_finished()));
    for result in join_all(blocked).await {
        let error = fails(result.unwrap(), Unavailable, &["transaction", "lock"]);
        assert!(!error.to_string().contains("standby"), "{error}");
    }
}

async fn a_source_without_its_privilege_costs_no_connection(server: SqlServer) {
    server.sql("CREATE TABLE counter (n bigint); INSERT INTO counter VALUES (1)");
    let (proxy, url) = behind_a_proxy(&server);
    let sources = Sources::connect(&as_app(&server, &url, "SELECT ON counter")).await;
    let mut forbidden = vec![sources.table("counter", "n").unchecked()];
    if !matches!(server, SqlServer::MySql(_)) {
        server.sql("CREATE SEQUENCE numbers");
        forbidden.push(sources.sequence("numbers").unchecked());
    }
    let connections = proxy.connections();
    for source in forbidden.iter().cycle().take(10) {
        fails(source.inspect().await, Refused, &["role"]);
    }
    assert_eq!(proxy.connections(), connections);
}

async fn a_revoked_privilege_refuses_every_waiting_request(server: SqlServer) {
    let requests = create_records(&connect(&server.url()).await, 512).await;
    let (proxy, url) = behind_a_proxy(&server);
    let store = connect(&as_app(&server, &url, "SELECT, UPDATE ON id_records")).await;
    server.sql("REVOKE UPDATE ON id_records FROM app");
    // With this, a transaction for each request would take ten times the timeout.
    proxy.set_delay(Duration::from_millis(30));
    for result in reserve_all(&store, &requests).await {
        fails(result, Refused, &["denied"]);
    }
}

async fn one_locked_row_fails_alone_in_a_bulk_call(server: SqlServer) {
    let store = connect(&server.url()).await;
    let numbers = tenants(store.clone());
    for tenant in 0..10 {
        numbers.get(&tenant.to_string()).await.unwrap();
    }
    let _other = lock(
        &server,
        "UPDATE id_records SET mark = 5 WHERE name = 'no/3'",
    )
    .await;
    let outcomes = Bulk::new(store).drop("no/").await.unwrap();
    assert_eq!(outcomes.len(), 10);
    for outcome in outcomes {
        if outcome.name == "no/3" {
            fails(outcome.result, Unavailable, &["holds a lock"]);
        } else {
            outcome.result.unwrap();
        }
    }
    assert_eq!(server.sql("SELECT name FROM id_records"), "no/3");
}

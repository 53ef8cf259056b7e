//! The SQL stores' scheduler on real servers, at the default timeouts. Its simulation is in `id-sql`.

mod advice;
mod load;
mod trouble;

use std::time::Duration;

use futures_util::future::join_all;
use id_core::store::{Record, Reserve, Revision, Swap};
use integration_tests::{Proxy, SqlServer};

use crate::support::Store;

/// A proxy with no delay yet, and the superuser's URL through it.
fn behind_a_proxy(server: &SqlServer) -> (Proxy, String) {
    let proxy = Proxy::start(server.port(), Duration::ZERO);
    let direct = format!(":{}/", server.port());
    let url = server
        .url()
        .replace(&direct, &format!(":{}/", proxy.port()));
    (proxy, url)
}

/// Creates the records `no/0`, `no/1` and so on, and returns a request for one value of each.
async fn create_records(store: &Store, count: usize) -> Vec<Reserve> {
    let create = async |key| {
        let name = format!("no/{key}");
        let revision = Revision::new(7);
        let creation = Swap::create(&name, Record::new(0, "test", revision));
        assert!(store.swap(creation).await.unwrap().value);
        Reserve::new(name, revision, 1, 1)
    };
    join_all((0..count).map(create)).await
}

/// Creates the user `app` with these privileges, and returns `url` for that user.
fn as_app(server: &SqlServer, url: &str, privileges: &str) -> String {
    server.sql(match server {
        SqlServer::MySql(_) => {
            "CREATE USER app IDENTIFIED BY 'hunter2'; CREATE TABLE spare (n int); \
             GRANT SELECT ON spare TO app"
        }
        _ => "CREATE USER app PASSWORD 'hunter2'",
    });
    server.sql(&format!("GRANT {privileges} TO app"));
    url.replace("admin", "app:hunter2")
}

//! More callers than the store can serve, a store that is very slow, and callers that go away.

use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use id_core::store::Reserve;
use id_core::{Sequence, SequenceConfig};
use integration_tests::SqlServer;
use tokio::runtime::Builder;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::{behind_a_proxy, create_records};
use crate::sql::on_every_driver;
use crate::support::{connect, duplicates};

on_every_driver!([
    an_overloaded_store_goes_on_serving_and_says_so,
    a_store_that_takes_most_of_the_timeout_serves_its_callers,
    callers_that_leave_cost_no_connection,
    short_lived_runtimes_stall_no_draw,
]);

/// A write takes two round trips on MySQL.
fn round_trip_for(server: &SqlServer, write: Duration) -> Duration {
    match server {
        SqlServer::MySql(_) => write / 2,
        _ => write,
    }
}

fn numbers() -> SequenceConfig {
    SequenceConfig::new("numbers").create_if_missing(true)
}

/// A batch writes a record once, so six requests for one record fit in the timeout.
async fn an_overloaded_store_goes_on_serving_and_says_so(server: SqlServer) {
    let (proxy, url) = behind_a_proxy(&server);
    let store = connect(&url).await;
    let request = create_records(&store, 1).await.remove(0);
    proxy.set_delay(round_trip_for(&server, Duration::from_millis(500)));
    let connections = proxy.connections();
    let began = Instant::now();
    let keep_asking = async |number| {
        sleep(Duration::from_millis(50) * number).await;
        let mut late_results = Vec::new();
        while began.elapsed() < Duration::from_secs(6) {
            let result = store.reserve(request.clone()).await;
            if began.elapsed() > Duration::from_secs(4) {
                late_results.push(result.map(drop));
            }
        }
        late_results
    };
    let results = join_all((0..48).map(keep_asking)).await.concat();
    let served = results.iter().filter(|result| result.is_ok()).count();
    assert!(served >= 4, "{served} were served");
    let mut errors = results.into_iter().filter_map(Result::err);
    assert!(errors.any(|error| error.problem().contains("overloaded")));
    assert_eq!(proxy.connections(), connections);
}

/// On one thread, so that the five requests always share a batch. One that missed it would need two
/// transactions, which do not fit in the timeout.
async fn a_store_that_takes_most_of_the_timeout_serves_its_callers(server: SqlServer) {
    let test = async move {
        let (proxy, url) = behind_a_proxy(&server);
        let store = connect(&url).await;
        let requests = create_records(&store, 5).await;
        for write_ms in [0, 2500, 2500, 2500, 0] {
            proxy.set_delay(round_trip_for(&server, Duration::from_millis(write_ms)));
            let ask = |request: &Reserve| store.reserve(request.clone());
            try_join_all(requests.iter().map(ask)).await.unwrap();
        }
    };
    let run = || {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(test);
    };
    spawn_blocking(run).await.unwrap();
}

async fn callers_that_leave_cost_no_connection(server: SqlServer) {
    let (proxy, url) = behind_a_proxy(&server);
    let store = connect(&url).await;
    let request = create_records(&store, 1).await.remove(0);
    proxy.set_delay(round_trip_for(&server, Duration::from_millis(400)));
    let connections = proxy.connections();
    for _ in 0..20 {
        let call = timeout(Duration::from_millis(50), store.reserve(request.clone()));
        assert!(call.await.is_err());
    }
    store.reserve(request).await.unwrap();
    assert_eq!(proxy.connections(), connections);
}

async fn short_lived_runtimes_stall_no_draw(server: SqlServer) {
    let (proxy, url) = behind_a_proxy(&server);
    let sequence = Sequence::open(connect(&url).await, numbers()).await;
    let sequence = sequence.unwrap();
    proxy.set_delay(Duration::from_millis(2));
    let draw_in_a_new_runtime = move || {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let began = Instant::now();
        let value = runtime.block_on(sequence.next_value()).unwrap();
        let took = began.elapsed();
        assert!(took < Duration::from_millis(2900), "a draw took {took:?}");
        value
    };
    let threads = [(); 2].map(|()| {
        let draw = draw_in_a_new_runtime.clone();
        std::thread::spawn(move || Vec::from_iter((0..25).map(|_| draw())))
    });
    let values = threads.map(|thread| thread.join().unwrap()).concat();
    assert_eq!(duplicates(&values), 0);
}

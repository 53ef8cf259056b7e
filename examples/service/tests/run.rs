//! The service as a process, on a real PostgreSQL that another writer also uses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::thread;

use integration_tests::{Postgres, Watchdog};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

/// The status and the body.
fn request(address: &str, line: &str, body: &str) -> (u16, String) {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    let headers = format!(
        "Content-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    write!(stream, "{line} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    (
        reply[9..12].parse().unwrap(),
        reply.split_once("\r\n\r\n").unwrap().1.into(),
    )
}

#[test]
fn it_serves_beside_a_writer_that_uses_the_columns_default() {
    let mut postgres = Postgres::start("");
    postgres.sql(include_str!("../schema.sql"));
    let mut service = Command::new(env!("CARGO_BIN_EXE_service"));
    service
        .env("DATABASE_URL", postgres.url())
        .env("ADDRESS", "127.0.0.1:0");
    service.env("PUBLIC_ID_SECRET", "0123456789abcdef");
    let mut service = service.stdout(Stdio::piped()).spawn().unwrap();
    let _watchdog = Watchdog::of(&service);
    let greeting = BufReader::new(service.stdout.take().unwrap())
        .lines()
        .next();
    let address = greeting.unwrap().unwrap().replace("listening on ", "");
    let get = |path: &str| request(&address, &format!("GET {path}"), "");
    let post = |tenant: &str, orders: &str| {
        request(&address, &format!("POST /tenants/{tenant}/orders"), orders)
    };
    let json = |(status, body): (u16, String)| {
        assert_eq!(status, 200, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()
    };

    assert_eq!(get("/ready").0, 200);
    let two_orders = r#"[["tea", "milk"], ["rice"]]"#;
    let created = json(post("acme", two_orders));
    assert_eq!(created[0]["id"], "ord_ecj6thj3tt3ea");
    let shown = json(get("/tenants/acme/orders/ord_ecj6thj3tt3ea"));
    assert_eq!(
        shown,
        json!({ "number": created[0]["number"], "items": ["tea", "milk"] })
    );
    assert_eq!(get("/tenants/zeta/orders/ord_ecj6thj3tt3ea").0, 404);
    assert_eq!(get("/tenants/acme/orders/cus_kmkzyb6j0g752").0, 400);

    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..20 {
                postgres
                    .sql("INSERT INTO orders (tenant) SELECT 'old' FROM generate_series(1, 10)");
            }
        });
        for _ in 0..200 {
            json(post("zeta", two_orders));
        }
    });
    let counts =
        "SELECT count(*), count(DISTINCT (tenant, number)), max(right(number, 6)) FROM orders";
    assert_eq!(postgres.sql(counts), "602|403|000400");
    assert!(get("/metrics").1.starts_with("ids_issued_total 402\n"));

    postgres.kill();
    let more_than_is_held = json!(vec![[""; 0]; 100_000]).to_string();
    assert_eq!(post("acme", &more_than_is_held).0, 503);
    kill_process(Pid::from_child(&service), Signal::TERM).unwrap();
    assert!(service.wait().unwrap().success());
}

#[test]
fn at_most_40_lines_exist_only_for_ids() {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with("//");
    let set_up = include_str!("../ids.rs").lines().filter(is_code);
    let uses_ids = |line: &&str| {
        ["app.ids", "ids::", "mod ids", "id_types", "counter."]
            .iter()
            .any(|it| line.contains(it))
    };
    let uses = include_str!("../main.rs")
        .lines()
        .filter(is_code)
        .filter(uses_ids);
    let count = set_up.count() + uses.count();
    assert!(count <= 40, "{count} lines");
}

//! A service in small: it inserts rows with keys from every kind of generator, until it is killed.
//!
//! Each table has a thread of its own, which begins a transaction, draws, inserts and commits. It
//! prints `TABLE inserted`, `TABLE duplicate` or `TABLE failed` and the cause.

use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clap::Parser;
use id_core::{
    ExternalIds, HiLo, HiLoConfig, Keyed, Result, Scheme, Sequence, SequenceConfig, Snowflake,
    SnowflakeConfig,
};
use integration_tests::{Sources, connect_any};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection};
use tokio::runtime::Runtime;

#[derive(Parser)]
struct Arguments {
    /// Where the counters are.
    store_url: String,
    /// Where the rows are.
    rows_url: String,
    /// The pause after each row.
    #[arg(long)]
    pause_ms: u64,
    /// Draw through id-sync.
    #[arg(long)]
    blocking: bool,
}

enum Rows {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

impl Rows {
    async fn connect(url: &str) -> sqlx::Result<Self> {
        if url.starts_with("mysql") {
            return MySqlConnection::connect(url).await.map(Self::MySql);
        }
        // PgBouncer refuses that parameter.
        let options = url.parse::<PgConnectOptions>()?.extra_float_digits(None);
        PgConnection::connect_with(&options)
            .await
            .map(Self::Postgres)
    }

    async fn run(&mut self, statements: String) -> sqlx::Result<()> {
        let statements = sqlx::raw_sql(AssertSqlSafe(statements));
        match self {
            Self::Postgres(connection) => statements.execute(connection).await.map(drop),
            Self::MySql(connection) => statements.execute(connection).await.map(drop),
        }
    }
}

/// `draw` gives the key, or `None` for the column's default.
fn keep_inserting(
    runtime: &Runtime,
    arguments: &Arguments,
    table: &str,
    mut draw: impl FnMut() -> Result<Option<i64>>,
) {
    let mut connection = None;
    loop {
        let mut insert = || -> std::result::Result<(), Box<dyn std::error::Error>> {
            let mut rows = match connection.take() {
                Some(rows) => rows,
                None => runtime.block_on(Rows::connect(&arguments.rows_url))?,
            };
            runtime.block_on(rows.run("BEGIN".into()))?;
            let key = draw()?.map_or("DEFAULT".into(), |key| key.to_string());
            runtime.block_on(rows.run(format!("INSERT INTO {table} VALUES ({key}); COMMIT")))?;
            connection = Some(rows);
            Ok(())
        };
        match insert().map_err(|error| error.to_string()) {
            Ok(()) => println!("{table} inserted"),
            Err(error) if error.to_lowercase().contains("duplicate") => {
                println!("{table} duplicate {error:?}")
            }
            Err(error) => {
                println!("{table} failed {error:?}");
                thread::sleep(Duration::from_millis(50));
            }
        }
        thread::sleep(Duration::from_millis(arguments.pause_ms));
    }
}

/// A tenant is new each second, and is used in turn with the nineteen before it.
fn tenant_of(turn: &mut u64) -> u64 {
    *turn += 1;
    let second = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs();
    second - *turn % 20
}

fn main() -> Result<()> {
    let arguments = &Arguments::parse();
    let runtime = &Runtime::new().unwrap();
    let url = &arguments.store_url;
    let store = runtime.block_on(connect_any(url))?;
    let sources = runtime.block_on(Sources::connect(url));
    let is_mysql = url.starts_with("mysql");
    let source = if is_mysql {
        sources.table("next_key", "n").keys("shared", "id")
    } else {
        sources.column("shared", "id")
    };
    let hilo_config = HiLoConfig::new("blocks").create_if_missing(true);
    let numbers_config = SequenceConfig::new("numbers")
        .cache(20)
        .create_if_missing(true);
    let events_config = SnowflakeConfig::new("events").create_if_missing(true);
    let tenants_config = SequenceConfig::new("tenant").create_if_missing(true);
    let tenants = Keyed::new(store.clone(), tenants_config);
    let mut turn = 0;
    let draw_for_a_tenant = move || {
        let tenant = tenant_of(&mut turn);
        let number = runtime
            .block_on(async { tenants.get(&tenant.to_string()).await?.next_value().await })?;
        Ok(tenant as i64 * 1_000_000 + number)
    };

    type Draw<'a> = Box<dyn FnMut() -> Result<i64> + Send + 'a>;
    let mut draws: Vec<(&str, Draw)> = vec![("tenants", Box::new(draw_for_a_tenant))];
    if arguments.blocking {
        let store = id_sync::Store::new(store)?;
        let hilo = id_sync::HiLo::open(store.clone(), hilo_config)?;
        let mut local = hilo.local();
        let events = id_sync::Snowflake::open(store.clone(), events_config)?;
        draws.push(("events", Box::new(move || events.next_id())));
        let numbers = id_sync::Sequence::open(store, numbers_config)?;
        let shared = id_sync::ExternalIds::open(source, Scheme::Plain)?;
        draws.push(("blocks", Box::new(move || hilo.next_id())));
        draws.push(("blocks", Box::new(move || local.next_id())));
        draws.push(("numbers", Box::new(move || numbers.next_value())));
        draws.push(("shared", Box::new(move || shared.next_id())));
    } else {
        let hilo = runtime.block_on(HiLo::open(store.clone(), hilo_config))?;
        let mut local = hilo.local();
        let events = runtime.block_on(Snowflake::open(store.clone(), events_config))?;
        draws.push((
            "events",
            Box::new(move || runtime.block_on(events.next_id())),
        ));
        let numbers = runtime.block_on(Sequence::open(store, numbers_config))?;
        let shared = runtime.block_on(ExternalIds::open(source, Scheme::Plain))?;
        draws.push(("blocks", Box::new(move || runtime.block_on(hilo.next_id()))));
        draws.push((
            "blocks",
            Box::new(move || runtime.block_on(local.next_id())),
        ));
        draws.push((
            "numbers",
            Box::new(move || runtime.block_on(numbers.next_value())),
        ));
        draws.push((
            "shared",
            Box::new(move || runtime.block_on(shared.next_id())),
        ));
    }
    thread::scope(|threads| {
        for (table, mut draw) in draws {
            threads.spawn(move || keep_inserting(runtime, arguments, table, || draw().map(Some)));
        }
        if !is_mysql {
            // In another spelling, so that its lines are told from the generator's.
            threads.spawn(|| keep_inserting(runtime, arguments, "public.shared", || Ok(None)));
        }
    });
    Ok(())
}

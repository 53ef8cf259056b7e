//! Handles in a forked child. The only test of its program, so that no other holds a lock then.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::exit;

use fork::{Fork, fork};
use futures_util::FutureExt;
use id_core::{
    ErrorKind, ExternalIds, HiLo, IdGenerator, Keyed, Layout, Result, Scheme, Sequence,
    SequenceConfig, Snowflake, UncheckedSnowflake,
};
use id_store_postgres::PostgresStore;
use integration_tests::Postgres;

/// It must not wait, since the child shares the store's connections with its parent.
fn is_refused<T>(call: impl Future<Output = Result<T>>) -> bool {
    matches!(call.now_or_never(), Some(Err(error)) if error.kind() == ErrorKind::Refused)
}

#[tokio::test]
async fn a_forked_child_is_refused_at_its_first_draw() -> Result<()> {
    let postgres = Postgres::start("");
    postgres.sql("CREATE TABLE orders (id bigserial PRIMARY KEY); CREATE TABLE blocks (id bigint PRIMARY KEY)");
    let store = PostgresStore::connect(&postgres.url()).await?;
    let hilo = HiLo::create(store.clone(), "blocks").await?;
    let mut local = hilo.local();
    let snowflake = Snowflake::create(store.clone(), "events").await?;
    let tenants = Keyed::new(
        store.clone(),
        SequenceConfig::new("no").create_if_missing(true),
    );
    let generators: [&dyn IdGenerator; 5] = [
        &ExternalIds::open(store.column("orders", "id"), Scheme::Plain).await?,
        &Sequence::create(store, SequenceConfig::new("numbers").cache(30_000)).await?,
        &hilo,
        &snowflake,
        &UncheckedSnowflake::new(Layout::TWITTER, 0, 0)?,
    ];
    for _ in 0..20_000 {
        for generator in generators {
            generator.next_id().await?;
        }
    }
    let first_local = local.next_id().await?;

    let (mut to_parent, mut from_child) = UnixStream::pair().unwrap();
    if let Fork::Child = fork().unwrap() {
        let mut refusals = vec![local.try_next_id().is_none(), is_refused(local.next_id())];
        for generator in generators {
            refusals.push(is_refused(generator.next_id()));
            refusals.push(is_refused(generator.next_ids(2)));
            refusals.push(is_refused(generator.ready()));
            refusals.push(generator.try_next_id().is_none());
        }
        refusals.extend([
            is_refused(tenants.get("acme")),
            is_refused(snowflake.close()),
        ]);
        write!(to_parent, "{refusals:?}").unwrap();
        exit(0);
    }
    drop(to_parent);
    let mut refusals = String::new();
    from_child.read_to_string(&mut refusals).unwrap();
    assert_eq!(refusals, format!("{:?}", [true; 24]));
    let ids = [first_local, local.next_id().await?, hilo.next_id().await?];
    postgres.sql(&format!("INSERT INTO blocks SELECT unnest(ARRAY{ids:?})"));
    Ok(())
}

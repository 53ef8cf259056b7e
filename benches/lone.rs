//! Times lone reservations. It is built against this code and against the released code.
//!
//! Its argument is a store's URL. For each count on standard input, it prints the nanoseconds taken.

use std::time::Instant;

use id_core::Durability;
use id_core::store::{Record, Reserve, Revision, Swap};

#[tokio::main(flavor = "current_thread")]
async fn main() -> id_core::Result<()> {
    let store = id_store_any::connect(&std::env::args().nth(1).unwrap()).await?;
    let (name, revision) = (std::process::id().to_string(), Revision::new(1));
    let definition = "format=1&kind=hilo&start=1&max=9223372036854775807&increment_size=1";
    store
        .swap(Swap::create(&name, Record::new(0, definition, revision)))
        .await?;
    let request =
        Reserve::new(name, revision, 1, 1000).witness(store.durability() == Durability::Guarded);
    for count in std::io::stdin().lines() {
        let began = Instant::now();
        for _ in 0..count.unwrap().parse().unwrap() {
            store.reserve(request.clone()).await?;
        }
        println!("{}", began.elapsed().as_nanos());
    }
    Ok(())
}

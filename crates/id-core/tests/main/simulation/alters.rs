//! A guarded sequence whose increment changes, on a store that loses those changes too. The operator
//! recovers it past exactly the highest value that was handed out, so there is no slack.

use id_core::ErrorKind::InDoubt;
use id_core::{Alteration, Result, Sequence, admin};

use super::ledger::Ledger;
use super::one_in;
use crate::support::ForgetfulStore;

pub async fn scenario(ledger: Ledger) {
    let store = ForgetfulStore::new();
    let open = || Sequence::open(store.clone(), "ids");
    let mut handle = Sequence::create(store.clone(), "ids").await.unwrap();
    let (created, mut highest) = (store.version(), 0);
    for _ in 0..40 {
        if one_in(6) {
            let version = store.version().saturating_sub(fastrand::usize(..8));
            if one_in(2) {
                store.roll_back(version.max(created));
            } else {
                store.restore(version.max(created));
            }
            match handle.next_value().await {
                Err(error) if error.kind() == InDoubt => ledger.refused(),
                drawn => ledger.problem(format!("after a loss: {drawn:?}")),
            }
            admin::recover(store.clone(), "ids", highest).await.unwrap();
        } else if one_in(8) {
            handle = open().await.unwrap();
        } else if let Err(error) = step(&handle, &mut highest, &ledger).await {
            ledger.problem(format!("a stall on a healthy store: {error}"));
        }
    }
}

async fn step(handle: &Sequence, highest: &mut i64, ledger: &Ledger) -> Result<()> {
    if one_in(3) {
        let increment = fastrand::choice([1, 3, 10]).unwrap();
        return handle.alter(Alteration::new().increment(increment)).await;
    }
    for value in handle.next_range(fastrand::usize(1..5)).await? {
        ledger.issued(value, value);
        *highest = value.max(*highest);
    }
    Ok(())
}

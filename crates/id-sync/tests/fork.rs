//! Handles in a forked child. The only test of its program, so that no other holds a lock then.
#![cfg(unix)]

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::exit;
use std::thread;
use std::time::Duration;

use fork::{Fork, fork};
use id_sync::{HiLo, MemoryStore, Store};

/// A guard against a hang, far above the handle's timeout.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[test]
fn a_forked_child_is_refused_and_does_not_hang() {
    let store = Store::new(MemoryStore::new()).unwrap();
    let orders = HiLo::create(store.clone(), "orders").unwrap();
    let mut local = orders.local();
    assert_eq!(orders.next_id().unwrap(), 1);
    assert_eq!(local.next_id().unwrap(), 2);
    // Lets the store's thread go to sleep, where it holds no lock.
    thread::sleep(Duration::from_millis(500));
    let (mut to_parent, mut from_child) = UnixStream::pair().unwrap();
    if let Fork::Child = fork().unwrap() {
        thread::spawn(|| {
            thread::sleep(LONGEST_WAIT);
            exit(1)
        });
        let opened = HiLo::open(store, "orders");
        let outcomes = (orders.next_id(), local.next_id(), opened);
        write!(to_parent, "{outcomes:?}").unwrap();
        exit(0);
    }
    drop(to_parent);
    let mut outcomes = String::new();
    from_child.read_to_string(&mut outcomes).unwrap();
    let refusals = outcomes.matches("opened before a fork").count();
    assert_eq!(refusals, 3, "{outcomes}");
    assert_eq!(local.next_id().unwrap(), 3);
}

//! A handle in a forked child. The only test of its program, so that no other holds a lock then.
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
fn a_refill_in_a_forked_child_fails_and_does_not_hang() {
    let orders = HiLo::create(Store::new(MemoryStore::new()).unwrap(), "orders").unwrap();
    // Lets the store's thread go to sleep, where it holds no lock.
    thread::sleep(Duration::from_millis(500));
    let (mut to_parent, mut from_child) = UnixStream::pair().unwrap();
    if let Fork::Child = fork().unwrap() {
        thread::spawn(|| {
            thread::sleep(LONGEST_WAIT);
            exit(1)
        });
        write!(to_parent, "{:?}", orders.next_id()).unwrap();
        exit(0);
    }
    drop(to_parent);
    let mut outcome = String::new();
    from_child.read_to_string(&mut outcome).unwrap();
    assert!(outcome.contains("opened before a fork"), "{outcome:?}");
    assert_eq!(orders.next_id().unwrap(), 1);
}

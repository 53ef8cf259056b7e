//! A loopback proxy that slows a server down or cuts it off.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::Port;

const STOPPED: u64 = u64::MAX;

/// Forwards its port to a server's.
#[derive(Debug)]
pub struct Proxy {
    port: Port,
    /// A connection carries data only in the era that it began in, and only if that is even.
    era: Arc<AtomicU64>,
}

impl Proxy {
    /// Forwards to `server`, adding `delay` to every round trip.
    pub fn start(server: u16, delay: Duration) -> Self {
        let (port, era) = (Port::reserve(), Arc::new(AtomicU64::new(0)));
        let listener = TcpListener::bind(("127.0.0.1", port.get())).unwrap();
        let now = Arc::clone(&era);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let born = now.load(SeqCst);
                if born == STOPPED {
                    return;
                }
                let now = Arc::clone(&now);
                let open = move || born.is_multiple_of(2) && now.load(SeqCst) == born;
                if let Ok(server) = TcpStream::connect(("127.0.0.1", server)) {
                    pump(&client, &server, delay, open.clone());
                    pump(&server, &client, Duration::ZERO, open);
                }
            }
        });
        Self { port, era }
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port.get()
    }

    /// Drops all data without a word, as a broken network does.
    pub fn cut_off(&self) {
        self.era.fetch_or(1, SeqCst);
    }

    /// Lets new connections through. Those that were cut off stay silent.
    pub fn restore(&self) {
        self.era.store((self.era.load(SeqCst) | 1) + 1, SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.era.store(STOPPED, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port()));
    }
}

/// Reads and writes on two threads, so that the delay is latency and does not limit the rate.
fn pump(
    from: &TcpStream,
    to: &TcpStream,
    delay: Duration,
    open: impl Fn() -> bool + Send + 'static,
) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    let _ = to.set_nodelay(true);
    let (send, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if open() {
                let _ = send.send((Instant::now() + delay, buffer[..length].to_vec()));
            }
        }
    });
    thread::spawn(move || {
        for (due, chunk) in chunks {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&chunk);
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}

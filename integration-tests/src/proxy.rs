//! A loopback proxy that slows a server down, cuts it off, or makes it look like another.

use std::io::{Read, Write};
use std::net::{IpAddr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::Port;

const STOPPED: u64 = u64::MAX;

/// Forwards its port to a server's.
#[derive(Debug)]
pub struct Proxy {
    port: Port,
    rules: Arc<Rules>,
}

#[derive(Debug, Default)]
struct Rules {
    /// A connection carries data only in the era that it began in, and only if that is even.
    era: AtomicU64,
    /// A client address whose connections carry no data.
    cut_off_client: OnceLock<IpAddr>,
    delay: Mutex<Duration>,
    connections: AtomicU64,
    replacements: Mutex<Vec<(String, String)>>,
}

impl Rules {
    fn is_open(&self, born: u64, client: Option<IpAddr>) -> bool {
        let is_cut_off = client.is_some_and(|it| self.cut_off_client.get() == Some(&it));
        born.is_multiple_of(2) && self.era.load(SeqCst) == born && !is_cut_off
    }

    fn rewrite(&self, chunk: &mut [u8]) {
        for (old, new) in self.replacements.lock().unwrap().iter() {
            for start in 0..chunk.len() {
                if chunk[start..].starts_with(old.as_bytes()) {
                    chunk[start..][..new.len()].copy_from_slice(new.as_bytes());
                }
            }
        }
    }
}

impl Proxy {
    /// Forwards to `server`, adding `delay` to every round trip.
    pub fn start(server: u16, delay: Duration) -> Self {
        let proxy = Self {
            port: Port::reserve(),
            rules: Arc::default(),
        };
        proxy.set_delay(delay);
        let listener = TcpListener::bind(("127.0.0.1", proxy.port())).unwrap();
        let rules = Arc::clone(&proxy.rules);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let born = rules.era.load(SeqCst);
                if born == STOPPED {
                    return;
                }
                rules.connections.fetch_add(1, SeqCst);
                let delay = {
                    let rules = Arc::clone(&rules);
                    move || *rules.delay.lock().unwrap()
                };
                let rules = Arc::clone(&rules);
                let from = client.peer_addr().ok();
                let pass = move |chunk: &mut [u8]| {
                    rules.rewrite(chunk);
                    rules.is_open(born, from.map(|it| it.ip()))
                };
                if let Ok(server) = TcpStream::connect(("127.0.0.1", server)) {
                    pump(&client, &server, delay, pass.clone());
                    pump(&server, &client, || Duration::ZERO, pass);
                }
            }
        });
        proxy
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port.get()
    }

    /// Changes what is added to every round trip, on open connections too.
    pub fn set_delay(&self, delay: Duration) {
        *self.rules.delay.lock().unwrap() = delay;
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> u64 {
        self.rules.connections.load(SeqCst)
    }

    /// Drops all data without a word, as a broken network does.
    pub fn cut_off(&self) {
        self.rules.era.fetch_or(1, SeqCst);
    }

    /// Cuts off, for good, only the connections that come from `client`.
    pub fn cut_off_from(&self, client: IpAddr) {
        self.rules.cut_off_client.set(client).unwrap();
    }

    /// From now on replaces `old` with `new`, in both directions. They are equally long, so that
    /// the lengths in a protocol stay right.
    pub fn replace(&self, old: &str, new: &str) {
        assert_eq!(old.len(), new.len(), "{old:?} and {new:?}");
        let mut replacements = self.rules.replacements.lock().unwrap();
        replacements.push((old.into(), new.into()));
    }

    /// Lets new connections through. Those that were cut off stay silent.
    pub fn restore(&self) {
        let era = &self.rules.era;
        era.store((era.load(SeqCst) | 1) + 1, SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.rules.era.store(STOPPED, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port()));
    }
}

/// Reads and writes on two threads, so that the delay is latency and does not limit the rate.
/// `pass` may change a chunk, and says whether to forward it.
fn pump(
    from: &TcpStream,
    to: &TcpStream,
    delay: impl Fn() -> Duration + Send + 'static,
    pass: impl Fn(&mut [u8]) -> bool + Send + 'static,
) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    let _ = to.set_nodelay(true);
    let (send, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if pass(&mut buffer[..length]) {
                let _ = send.send((Instant::now() + delay(), buffer[..length].to_vec()));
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

//! One loopback address for whichever servers are current, as a load balancer or a virtual IP is.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::Port;

/// Sends each new connection to the next of its servers. Open connections stay where they are.
#[derive(Debug)]
pub struct Router {
    port: Port,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    servers: Vec<u16>,
    clients: Vec<TcpStream>,
    delay: Duration,
    bytes_sent: usize,
    is_stopped: bool,
}

impl Router {
    /// Starts one in front of these ports.
    pub fn start(servers: &[u16]) -> Self {
        let router = Self {
            port: Port::reserve(),
            state: Arc::default(),
        };
        router.point_to(servers);
        let listener = TcpListener::bind(("127.0.0.1", router.port())).unwrap();
        let shared = Arc::clone(&router.state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                if state.is_stopped {
                    return;
                }
                state.servers.rotate_left(1);
                if let Ok(server) = TcpStream::connect(("127.0.0.1", state.servers[0])) {
                    let shared = Arc::clone(&shared);
                    forward(&client, &server, move |length| {
                        let mut state = shared.lock().unwrap();
                        state.bytes_sent += length;
                        state.delay
                    });
                    forward(&server, &client, |_| Duration::ZERO);
                    state.clients.push(client);
                }
            }
        });
        router
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port.get()
    }

    /// Sends new connections to these ports. There must be at least one.
    pub fn point_to(&self, servers: &[u16]) {
        self.state.lock().unwrap().servers = servers.into();
    }

    /// Closes the connections that are open.
    pub fn disconnect(&self) {
        for client in self.state.lock().unwrap().clients.drain(..) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    /// Holds each request back for this long.
    pub fn set_delay(&self, delay: Duration) {
        self.state.lock().unwrap().delay = delay;
    }

    /// How much its clients have sent so far.
    pub fn bytes_sent(&self) -> usize {
        self.state.lock().unwrap().bytes_sent
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        self.state.lock().unwrap().is_stopped = true;
        self.disconnect();
        let _ = TcpStream::connect(("127.0.0.1", self.port()));
    }
}

/// `delay_for` is told the length of each chunk.
fn forward(
    from: &TcpStream,
    to: &TcpStream,
    delay_for: impl Fn(usize) -> Duration + Send + 'static,
) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    let _ = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            thread::sleep(delay_for(length));
            let _ = to.write_all(&buffer[..length]);
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}

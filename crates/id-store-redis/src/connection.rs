//! One connection to one server or sentinel: its socket, its login and its commands.

use std::io;
use std::sync::Arc;

use futures_util::future::select_ok;
use id_core::{Error, Result};
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, Pipeline, RedisConnectionInfo, Value};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;

use crate::errors::{driver_error, from_driver, is_forbidden};
use crate::target::{Address, Login, Target};

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// Clones share the socket, and their commands are pipelined on it. No command is sent twice.
#[derive(Clone)]
pub(crate) struct Connection {
    driver: MultiplexedConnection,
    /// Holds the task that reads and writes the socket, and ends it with the last clone.
    _task: Arc<JoinSet<()>>,
}

impl Connection {
    pub async fn open(
        target: &Target,
        address: &Address,
        login: &Login,
        database: u32,
    ) -> Result<Self> {
        let mut settings = RedisConnectionInfo::default().set_db(database.into());
        if let Some(username) = &login.username {
            settings = settings.set_username(username);
        }
        if let Some(source) = &login.password_source {
            settings = settings.set_password(source.fetch().await?);
        } else if let Some(password) = &login.password {
            settings = settings.set_password(password);
        }
        let socket = open_socket(target, address).await?;
        // The store has one timeout for a whole call, so the driver needs none.
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let logged_in = MultiplexedConnection::new_with_config(&settings, socket, config).await;
        let (driver, read_and_write) = logged_in.map_err(|error| failed_login(error, target))?;
        let mut task = JoinSet::new();
        task.spawn(read_and_write);
        Ok(Self {
            driver,
            _task: Arc::new(task),
        })
    }

    pub async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        let reply = command.query_async(&mut self.driver.clone()).await;
        reply.map_err(from_driver)
    }

    /// The reply may be an error, or hold some.
    pub async fn ask_for_value(&self, command: &Cmd) -> Result<Value> {
        let mut driver = self.driver.clone();
        driver
            .send_packed_command(command)
            .await
            .map_err(from_driver)
    }

    /// `None` if the user may not ask, or the command is switched off.
    pub async fn ask_if_allowed<T: FromRedisValue>(&self, command: &Cmd) -> Result<Option<T>> {
        match self.ask(command).await {
            Err(error) if driver_error(&error).is_some_and(is_forbidden) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Sends the commands with nobody else's between them. Each reply may be an error.
    pub async fn ask_together(&self, commands: &Pipeline) -> Result<Vec<Value>> {
        let mut driver = self.driver.clone();
        let replies = driver.req_packed_commands(commands, 0, commands.len());
        replies.await.map_err(from_driver)
    }
}

async fn open_socket(target: &Target, address: &Address) -> Result<Box<dyn Socket>> {
    let unreachable = |error: io::Error| from_driver(error.into());
    match (address, &target.tls) {
        #[cfg(feature = "_tls")]
        (Address::Tcp { host, port }, Some(settings)) => {
            let tls = crate::tls::Handshake::prepare(settings, host)?;
            let socket = open_tcp(host, *port).await.map_err(unreachable)?;
            Ok(Box::new(tls.run(socket, target.options.timeout).await?))
        }
        (Address::Tcp { host, port }, _) => {
            Ok(Box::new(open_tcp(host, *port).await.map_err(unreachable)?))
        }
        (Address::Unix(path), _) => open_unix(path).await.map_err(unreachable),
    }
}

/// Tries all of the host's addresses at once, so that a silent one holds up no other.
async fn open_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let addresses = lookup_host((host, port)).await?;
    let attempts: Vec<_> = addresses.map(TcpStream::connect).map(Box::pin).collect();
    if attempts.is_empty() {
        return Err(io::Error::other("the host has no address"));
    }
    let (socket, _) = select_ok(attempts).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

#[cfg(unix)]
async fn open_unix(path: &std::path::Path) -> io::Result<Box<dyn Socket>> {
    Ok(Box::new(tokio::net::UnixStream::connect(path).await?))
}

#[cfg(not(unix))]
async fn open_unix(_: &std::path::Path) -> io::Result<Box<dyn Socket>> {
    Err(io::Error::other("this platform has no Unix sockets"))
}

/// A server that expects TLS, or a client certificate, may just hang up on a client without it.
fn failed_login(error: redis::RedisError, target: &Target) -> Error {
    let hung_up = error.is_io_error();
    let error = from_driver(error);
    if !hung_up || !error.is_retryable() {
        return error;
    }
    error.with_remedy(match target.tls {
        None => "check the server, and use rediss:// if it expects TLS",
        Some(_) => "check the server, and give cert and key if it expects a client certificate",
    })
}

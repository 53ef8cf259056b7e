//! The TLS handshake.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use id_core::{Error, ErrorKind, Result};
use id_tls::{HostCheck, PemFile, Settings, Trust, remedy_for};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::errors::from_driver;
use crate::target::TlsSettings;

pub(crate) struct Handshake {
    connector: TlsConnector,
    host: ServerName<'static>,
}

impl Handshake {
    /// Reads the files for every connection, so that rotated ones are picked up.
    pub fn prepare(settings: &TlsSettings, host: &str) -> Result<Self> {
        let file = |option, path| PemFile { option, path };
        let identity = settings.cert.as_deref().zip(settings.key.as_deref());
        let settings = Settings {
            trust: match &settings.cacert {
                _ if settings.insecure => Trust::Anyone,
                Some(path) => Trust::File(file("cacert", path)),
                None => Trust::System,
            },
            host_check: HostCheck::UnlessListed,
            identity: identity.map(|(cert, key)| (file("cert", cert), file("key", key))),
            needs_tls_1_3: false,
        };
        let config = settings.client_config()?;
        let host = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::new(ErrorKind::InvalidInput, "TLS cannot use that host name"))?;
        let connector = Arc::new(config).into();
        Ok(Self { connector, host })
    }

    /// A server without TLS waits in silence for the rest of a command. So this gives up shortly
    /// before the whole call's `timeout`, while it can still name that cause.
    pub async fn run(self, socket: TcpStream, timeout: Duration) -> Result<TlsStream<TcpStream>> {
        let handshake = self.connector.connect(self.host, socket);
        let outcome = tokio::time::timeout(timeout * 3 / 4, handshake).await;
        let outcome = outcome.unwrap_or_else(|elapsed| Err(elapsed.into()));
        outcome.map_err(failed_handshake)
    }
}

fn failed_handshake(error: io::Error) -> Error {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    let remedy = match cause {
        Some(rustls::Error::InvalidCertificate(cause)) => remedy_for(cause, "cacert"),
        Some(rustls::Error::AlertReceived(_)) => return from_driver(error.into()),
        _ => {
            let problem = format!("the TLS handshake failed: {error}");
            return Error::with_source(ErrorKind::Unavailable, problem, error)
                .with_remedy("check the server, and use redis:// if it has no TLS on that port");
        }
    };
    Error::with_source(ErrorKind::Refused, error.to_string(), error).with_remedy(remedy)
}

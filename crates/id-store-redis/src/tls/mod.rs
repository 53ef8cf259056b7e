//! The TLS handshake, and the files that it needs.

mod verifier;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use id_core::{Error, ErrorKind, Result};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{CertificateError, ClientConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use self::verifier::Verifier;
use crate::errors::from_driver;
use crate::target::TlsSettings;

pub(crate) struct Handshake {
    connector: TlsConnector,
    host: ServerName<'static>,
}

impl Handshake {
    /// Reads the files for every connection, so that rotated ones are picked up.
    pub fn prepare(settings: &TlsSettings, host: &str) -> Result<Self> {
        let provider = process_provider();
        let algorithms = provider.signature_verification_algorithms;
        let verifier = match &settings.cacert {
            _ if settings.insecure => Verifier::accepting_any(algorithms),
            Some(file) => Verifier::trusting(read_certificates("cacert", file)?, algorithms),
            None => Verifier::trusting_the_system(algorithms),
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::new(ErrorKind::Refused, error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match settings.cert.as_ref().zip(settings.key.as_ref()) {
            None => builder.with_no_client_auth(),
            Some((cert, key)) => {
                let chain = read_certificates("cert", cert)?;
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| unreadable("key", key, &error))?;
                let config = builder.with_client_auth_cert(chain, key);
                config.map_err(unusable_client_certificate)?
            }
        };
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

fn process_provider() -> Arc<CryptoProvider> {
    // This fails harmlessly if the process has a provider already.
    let _ = aws_lc_rs::default_provider().install_default();
    Arc::clone(CryptoProvider::get_default().expect("a provider has been installed"))
}

fn read_certificates(option: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unreadable(option, file, &pem::Error::NoItemsFound)),
        outcome => outcome.map_err(|error| unreadable(option, file, &error)),
    }
}

fn unreadable(option: &str, file: &Path, error: &pem::Error) -> Error {
    // A parser's own message can quote a line of the file, which may be a private key.
    let cause = match error {
        pem::Error::Io(error) => error.to_string(),
        _ => "it holds nothing of that kind".into(),
    };
    let problem = format!("{option} {file:?} cannot be read: {cause}");
    Error::new(ErrorKind::InvalidInput, problem).with_remedy("give a PEM file with no passphrase")
}

fn unusable_client_certificate(error: rustls::Error) -> Error {
    let problem = format!("cert and key cannot be used: {error}");
    Error::new(ErrorKind::InvalidInput, problem)
        .with_remedy("give an X.509 version 3 certificate, and the key that it was made for")
}

fn failed_handshake(error: io::Error) -> Error {
    use CertificateError::{
        ExpiredContext, NotValidForName, NotValidForNameContext, NotValidYetContext,
    };
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    let remedy = match cause {
        Some(rustls::Error::InvalidCertificate(cause)) => match cause {
            NotValidForName | NotValidForNameContext { .. } => {
                "use a host that the certificate lists in its subjectAltName, or give the \
                 server's own certificate as cacert"
            }
            ExpiredContext { .. } | NotValidYetContext { .. } => {
                "renew the server's certificate, or correct this machine's clock"
            }
            _ => "give the server's own certificate, or its authority's, as cacert",
        },
        Some(rustls::Error::AlertReceived(_)) => return from_driver(error.into()),
        _ => {
            let problem = format!("the TLS handshake failed: {error}");
            return Error::with_source(ErrorKind::Unavailable, problem, error)
                .with_remedy("check the server, and use redis:// if it has no TLS on that port");
        }
    };
    Error::with_source(ErrorKind::Refused, error.to_string(), error).with_remedy(remedy)
}

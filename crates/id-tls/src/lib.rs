#![doc = include_str!("../README.md")]

mod name_constraints;
mod verifier;

use std::path::Path;
use std::sync::Arc;

use id_core::{Error, ErrorKind, Result};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DEFAULT_VERSIONS, version};

use self::name_constraints::HostNotPermitted;
pub use self::verifier::HostCheck;
use self::verifier::{Verifier, is_version_1};

/// A file, and the URL option that named it.
#[derive(Clone, Copy, Debug)]
pub struct PemFile<'a> {
    /// The option's name, for errors.
    pub option: &'a str,
    /// The file.
    pub path: &'a Path,
}

/// Whose word is taken for the server's certificate.
#[derive(Clone, Copy, Debug)]
pub enum Trust<'a> {
    /// Any certificate will do.
    Anyone,
    /// The system's authorities.
    System,
    /// The authorities in this file. The server may also show one of those certificates itself.
    File(PemFile<'a>),
}

/// What a URL says about TLS.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    /// Whose word is taken.
    pub trust: Trust<'a>,
    /// When the host is checked.
    pub host_check: HostCheck,
    /// The client's certificate and its key.
    pub identity: Option<(PemFile<'a>, PemFile<'a>)>,
    /// Whether TLS 1.2 is refused.
    pub needs_tls_1_3: bool,
}

impl Settings<'_> {
    /// Reads the files. Call it for every connection, so that rotated ones are picked up.
    ///
    /// # Errors
    /// `InvalidInput`, naming the option whose file cannot be used.
    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = provider()?;
        let algorithms = provider.signature_verification_algorithms;
        let verifier = match self.trust {
            Trust::Anyone => Verifier::accepting_any(algorithms),
            Trust::System => Verifier::trusting_the_system(algorithms),
            Trust::File(file) => Verifier::trusting(read_certificates(file)?, algorithms),
        };
        let identity = self
            .identity
            .map(|(cert, key)| read_identity(cert, key, &provider));
        let only_1_3 = [&version::TLS13];
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(if self.needs_tls_1_3 {
                &only_1_3
            } else {
                DEFAULT_VERSIONS
            })
            .map_err(|error| Error::new(ErrorKind::Refused, error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier.checking(self.host_check)));
        Ok(match identity.transpose()? {
            None => builder.with_no_client_auth(),
            Some(identity) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
        })
    }
}

/// The process's own provider, or else the one that a feature chose. It installs none.
fn provider() -> Result<Arc<CryptoProvider>> {
    let compiled_in: &[fn() -> CryptoProvider] = &[
        #[cfg(feature = "aws-lc-rs")]
        rustls::crypto::aws_lc_rs::default_provider,
        // rustls discourages ring, which has no post-quantum key exchange. The program chose it.
        #[cfg(feature = "ring")]
        #[allow(deprecated)]
        rustls::crypto::ring::default_provider,
    ];
    let installed = CryptoProvider::get_default().cloned();
    let provider = installed.or_else(|| compiled_in.first().map(|make| Arc::new(make())));
    provider.ok_or_else(|| {
        Error::new(ErrorKind::Refused, "rustls has no cryptography provider")
            .with_remedy("turn on the store's feature `tls` or `tls-ring`")
    })
}

/// What to do about a certificate that was refused. `option` is the one that names the trusted file.
pub fn remedy_for(cause: &CertificateError, option: &str) -> String {
    match cause {
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "use a host that the certificate lists in its subjectAltName".into()
        }
        CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. } => {
            "renew the server's certificate, or correct this machine's clock".into()
        }
        CertificateError::Other(other) if other.0.is::<HostNotPermitted>() => {
            "get a certificate from an authority whose name constraints permit this host".into()
        }
        _ => format!(
            "give the server's own certificate as {option}, or its authority's. An authority can \
             vouch only for a certificate of X.509 version 3"
        ),
    }
}

fn read_identity(
    cert: PemFile<'_>,
    key: PemFile<'_>,
    provider: &CryptoProvider,
) -> Result<CertifiedKey> {
    let unusable = |error: rustls::Error| {
        let problem = format!("{} and {} cannot be used: {error}", cert.option, key.option);
        Error::new(ErrorKind::InvalidInput, problem)
            .with_remedy("give a certificate, and the key that it was made for")
    };
    let chain = read_certificates(cert)?;
    let secret = PrivateKeyDer::from_pem_file(key.path).map_err(|error| unreadable(key, &error))?;
    let signer = provider
        .key_provider
        .load_private_key(secret)
        .map_err(unusable)?;
    let identity = CertifiedKey::new(chain, signer);
    // rustls cannot read version 1, so it is left to the server to compare those with their key.
    if !is_version_1(&identity.cert[0]) {
        identity.keys_match().map_err(unusable)?;
    }
    Ok(identity)
}

fn read_certificates(file: PemFile<'_>) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file.path).and_then(Iterator::collect::<Result<Vec<_>, _>>)
    {
        Ok(found) if found.is_empty() => Err(unreadable(file, &pem::Error::NoItemsFound)),
        outcome => outcome.map_err(|error| unreadable(file, &error)),
    }
}

fn unreadable(PemFile { option, path }: PemFile<'_>, error: &pem::Error) -> Error {
    // A parser's own message can quote a line of the file, which may be a private key.
    let cause = match error {
        pem::Error::Io(error) => error.to_string(),
        _ => "it holds nothing of that kind".into(),
    };
    let problem = format!("{option} {path:?} cannot be read: {cause}");
    Error::new(ErrorKind::InvalidInput, problem).with_remedy("give a PEM file with no passphrase")
}

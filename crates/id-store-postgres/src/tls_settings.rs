//! What `sslmode` and `sslrootcert` mean. Pure.

use std::path::PathBuf;

use id_core::{Error, ErrorKind, Result};
use tokio_postgres::config::SslMode;

pub(crate) struct TlsSettings {
    /// Whether the driver asks for TLS, and whether it insists.
    pub mode: SslMode,
    pub certificate_check: CertificateCheck,
}

/// What is checked of the server's certificate. A path is a file of root certificates.
#[cfg_attr(not(feature = "tls"), allow(dead_code))]
pub(crate) enum CertificateCheck {
    Nothing,
    Issuer(PathBuf),
    /// Without a file, the issuer must be among the system's roots.
    IssuerAndHost(Option<PathBuf>),
}

impl TlsSettings {
    /// Reads the two options as libpq does, except that `verify-full` needs no file.
    pub fn read(sslmode: Option<&str>, sslrootcert: Option<&str>) -> Result<Self> {
        use CertificateCheck::{Issuer, IssuerAndHost, Nothing};
        let invalid = |problem| Err(Error::new(ErrorKind::InvalidInput, problem));
        let (mode, certificate_check) = match (sslmode, sslrootcert) {
            (Some("disable"), _) => (SslMode::Disable, Nothing),
            (None | Some("verify-full"), Some("system")) | (Some("verify-full"), None) => {
                (SslMode::Require, IssuerAndHost(None))
            }
            (_, Some("system")) => return invalid("sslrootcert=system needs sslmode=verify-full"),
            (None | Some("allow" | "prefer"), _) => (SslMode::Prefer, Nothing),
            (Some("require"), None) => (SslMode::Require, Nothing),
            (Some("require" | "verify-ca"), Some(file)) => (SslMode::Require, Issuer(file.into())),
            (Some("verify-ca"), None) => return invalid("sslmode=verify-ca needs sslrootcert"),
            (Some("verify-full"), Some(file)) => {
                (SslMode::Require, IssuerAndHost(Some(file.into())))
            }
            _ => {
                return invalid(
                    "sslmode must be one of: disable, allow, prefer, require, verify-ca, verify-full",
                );
            }
        };
        if mode == SslMode::Require && !cfg!(feature = "tls") {
            return invalid("that sslmode needs the crate's `tls` feature");
        }
        Ok(Self {
            mode,
            certificate_check,
        })
    }
}

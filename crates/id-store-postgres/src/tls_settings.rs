//! What the TLS options mean.

use std::path::{Path, PathBuf};

use id_core::{Error, ErrorKind, Result};
use tokio_postgres::config::SslMode;

use crate::options::Options;

#[cfg_attr(not(feature = "_tls"), allow(dead_code))]
pub(crate) struct TlsSettings {
    /// Whether the driver asks for TLS, and whether it insists.
    pub mode: SslMode,
    pub certificate_check: CertificateCheck,
    /// Whether, at `prefer`, a handshake that fails is a reason to go on without TLS.
    pub may_give_up: bool,
    /// The files of the client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub needs_tls_1_3: bool,
}

/// What is checked of the server's certificate. A path is a file of root certificates.
#[cfg_attr(not(feature = "_tls"), allow(dead_code))]
pub(crate) enum CertificateCheck {
    Nothing,
    Issuer(PathBuf),
    /// Without a file, the issuer must be among the system's roots.
    IssuerAndHost(Option<PathBuf>),
}

impl TlsSettings {
    /// Reads the options as libpq does, except that `verify-full` needs no file, that a file
    /// with no mode means `verify-ca`, and that no file in the home folder is read. TLS is never used on a Unix socket.
    ///
    /// `root_may_be_for_others` says that the file is only from `PGSSLROOTCERT`, and the server is on
    /// this machine. It then demands no more than it does of libpq.
    pub fn read(
        options: &Options,
        has_tcp_host: bool,
        root_may_be_for_others: bool,
    ) -> Result<Self> {
        use CertificateCheck::{Issuer, IssuerAndHost, Nothing};
        let invalid = |problem| Err(Error::new(ErrorKind::InvalidInput, problem));
        let word = |key| options.get(key).map(|value| value.trim().to_lowercase());
        let (mode, certificate_check) = match (
            word("sslmode").as_deref(),
            options.get("sslrootcert"),
        ) {
            (Some("disable"), _) => (SslMode::Disable, Nothing),
            (None | Some("verify-full"), Some("system")) | (Some("verify-full"), None) => {
                (SslMode::Require, IssuerAndHost(None))
            }
            (_, Some("system")) => return invalid("sslrootcert=system needs sslmode=verify-full"),
            (None | Some("allow" | "prefer"), None) => (SslMode::Prefer, Nothing),
            (None | Some("allow" | "prefer"), Some(file)) if root_may_be_for_others => {
                (SslMode::Prefer, Issuer(file.into()))
            }
            (Some("allow" | "prefer"), Some(file)) if !Path::new(file).exists() => {
                (SslMode::Prefer, Nothing)
            }
            (Some("allow" | "prefer"), Some(file)) => (SslMode::Prefer, Issuer(file.into())),
            (Some("require"), None) => (SslMode::Require, Nothing),
            (None | Some("require" | "verify-ca"), Some(file)) => {
                (SslMode::Require, Issuer(file.into()))
            }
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
        let is_used = has_tcp_host && mode != SslMode::Disable;
        let identity = match (options.get("sslcert"), options.get("sslkey")) {
            (Some(cert), Some(key)) => Some((cert.into(), key.into())),
            (Some(_), None) if is_used => return invalid("sslcert needs sslkey, or PGSSLKEY"),
            _ => None,
        };
        let needs_tls_1_3 = match word("ssl_min_protocol_version").as_deref() {
            None | Some("tlsv1" | "tlsv1.1" | "tlsv1.2") => false,
            Some("tlsv1.3") => true,
            Some(_) => return invalid("ssl_min_protocol_version must be from TLSv1 to TLSv1.3"),
        };
        if mode == SslMode::Require && has_tcp_host && !cfg!(feature = "_tls") {
            return invalid(
                "that sslmode or sslrootcert, from the URL or the environment, needs the crate's `tls` feature, or `tls-ring`",
            );
        }
        Ok(Self {
            mode,
            may_give_up: root_may_be_for_others || matches!(certificate_check, Nothing),
            certificate_check: if is_used { certificate_check } else { Nothing },
            identity: identity.filter(|_| is_used),
            needs_tls_1_3,
        })
    }
}

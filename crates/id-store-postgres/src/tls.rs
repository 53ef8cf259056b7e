//! The TLS connector for what a URL says.

use std::path::Path;

use id_core::Result;
use id_tls::{HostCheck, PemFile, Settings, Trust};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::tls_settings::{CertificateCheck, TlsSettings};

pub(crate) fn connector(settings: &TlsSettings) -> Result<MakeRustlsConnect> {
    fn file<'a>(option: &'a str, path: &'a Path) -> PemFile<'a> {
        PemFile { option, path }
    }
    let (trust, host_check) = match &settings.certificate_check {
        CertificateCheck::Nothing => (Trust::Anyone, HostCheck::Never),
        CertificateCheck::Issuer(roots) => {
            (Trust::File(file("sslrootcert", roots)), HostCheck::Never)
        }
        CertificateCheck::IssuerAndHost(Some(roots)) => {
            (Trust::File(file("sslrootcert", roots)), HostCheck::Always)
        }
        CertificateCheck::IssuerAndHost(None) => (Trust::System, HostCheck::Always),
    };
    let identity = settings.identity.as_ref();
    let settings = Settings {
        trust,
        host_check,
        identity: identity.map(|(cert, key)| (file("sslcert", cert), file("sslkey", key))),
        needs_tls_1_3: settings.needs_tls_1_3,
    };
    let mut config = settings.client_config()?;
    // `sslnegotiation=direct` needs it.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

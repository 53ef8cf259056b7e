//! Which server certificates are accepted.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate, Version};

static SYSTEM_AUTHORITIES: LazyLock<Arc<RootCertStore>> =
    LazyLock::new(|| authorities(rustls_native_certs::load_native_certs().certs));

#[derive(Debug)]
pub(super) struct Verifier {
    /// `None` if any certificate will do.
    authorities: Option<Arc<RootCertStore>>,
    /// The certificates in `cacert`. A server may also show one of these itself.
    listed: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn accepting_any(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self {
            authorities: None,
            listed: Vec::new(),
            algorithms,
        }
    }

    pub fn trusting_the_system(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self {
            authorities: Some(Arc::clone(&SYSTEM_AUTHORITIES)),
            listed: Vec::new(),
            algorithms,
        }
    }

    pub fn trusting(
        listed: Vec<CertificateDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        Self {
            authorities: Some(authorities(listed.clone())),
            listed,
            algorithms,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.listed.contains(certificate) {
            // The user named this very certificate, so its issuer and its names add nothing. A
            // self-signed one usually calls itself an authority, which rustls would refuse.
            check_dates(certificate, now)?;
        } else if let Some(authorities) = &self.authorities {
            let (parsed, algorithms) = (
                ParsedCertificate::try_from(certificate)?,
                self.algorithms.all,
            );
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                authorities,
                chain,
                now,
                algorithms,
            )?;
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.algorithms;
        match contents(certificate) {
            // Before OpenSSL 3.2, `openssl x509 -req` made version 1, which rustls does not read.
            Ok(contents) if contents.version == Version::V1 => {
                let key = contents.subject_public_key_info.to_der();
                let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
                crypto::verify_tls13_signature_with_raw_key(message, &key, signature, algorithms)
            }
            _ => crypto::verify_tls13_signature(message, certificate, signature, algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn authorities(certificates: Vec<CertificateDer<'static>>) -> Arc<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    Arc::new(store)
}

fn contents(certificate: &CertificateDer<'_>) -> Result<TbsCertificate, CertificateError> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate)
}

fn check_dates(certificate: &CertificateDer<'_>, time: UnixTime) -> Result<(), CertificateError> {
    let validity = contents(certificate)?.validity;
    let [not_before, not_after] = [validity.not_before, validity.not_after]
        .map(|date| UnixTime::since_unix_epoch(date.to_unix_duration()));
    if time < not_before {
        return Err(CertificateError::NotValidYetContext { time, not_before });
    }
    if time > not_after {
        return Err(CertificateError::ExpiredContext { time, not_after });
    }
    Ok(())
}

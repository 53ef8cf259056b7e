//! Which server certificates are accepted.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::{Certificate, TbsCertificate, Version};

use crate::name_constraints::{self, HostNotPermitted};

/// When the certificate must name the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostCheck {
    /// Never.
    Never,
    /// Unless that very certificate is in the trusted file.
    UnlessListed,
    /// Always. As in libpq, a certificate with no alternative names may name it in its CN.
    Always,
}

#[derive(Debug)]
pub(super) struct Verifier {
    /// `None` if any certificate will do.
    authorities: Option<Vec<CertificateDer<'static>>>,
    /// The certificates in the trusted file. A server may also show one of these itself.
    listed: Vec<CertificateDer<'static>>,
    host_check: HostCheck,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn accepting_any(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self {
            authorities: None,
            listed: Vec::new(),
            host_check: HostCheck::Always,
            algorithms,
        }
    }

    pub fn trusting_the_system(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self {
            authorities: Some(rustls_native_certs::load_native_certs().certs),
            listed: Vec::new(),
            host_check: HostCheck::Always,
            algorithms,
        }
    }

    pub fn trusting(
        listed: Vec<CertificateDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        Self {
            authorities: Some(listed.clone()),
            listed,
            host_check: HostCheck::Always,
            algorithms,
        }
    }

    pub fn checking(self, host_check: HostCheck) -> Self {
        Self { host_check, ..self }
    }

    fn check_issuer(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        authorities: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().cloned());
        verify_server_cert_signed_by_trust_anchor(&parsed, &roots, chain, now, self.algorithms.all)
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
        let Some(authorities) = &self.authorities else {
            return Ok(ServerCertVerified::assertion());
        };
        let is_listed = self.listed.contains(certificate);
        if is_listed {
            // The user named this very certificate, so its issuer adds nothing. A self-signed one
            // usually calls itself an authority, which rustls would refuse.
            check_dates(certificate, now)?;
        } else {
            self.check_issuer(certificate, chain, authorities, now)?;
        }
        match self.host_check {
            HostCheck::Never => {}
            HostCheck::UnlessListed if is_listed => {}
            HostCheck::Always if has_no_alternative_names(certificate) => {
                check_common_name(certificate, host)?;
                // rustls holds only alternative names to name constraints. So there must also be a
                // way to a root without the authorities that may not vouch for this host.
                if !is_listed {
                    let chain = name_constraints::permitting(host, chain);
                    let authorities = name_constraints::permitting(host, authorities);
                    self.check_issuer(certificate, &chain, &authorities, now)
                        .map_err(|_| {
                            CertificateError::Other(OtherError(Arc::new(HostNotPermitted)))
                        })?;
                }
            }
            HostCheck::UnlessListed | HostCheck::Always => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, host)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !is_version_1(certificate) {
            return crypto::verify_tls12_signature(
                message,
                certificate,
                signature,
                &self.algorithms,
            );
        }
        // rustls has no form of that function for a bare key.
        let key = contents(certificate)?
            .subject_public_key_info
            .subject_public_key;
        let schemes = self
            .algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signature.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|algorithm| {
            algorithm
                .verify_signature(key.raw_bytes(), message, signature.signature())
                .is_ok()
        }) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.algorithms;
        if !is_version_1(certificate) {
            return crypto::verify_tls13_signature(message, certificate, signature, algorithms);
        }
        let key = contents(certificate)?.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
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

/// Before OpenSSL 3.2, `openssl x509 -req` made version 1, which rustls does not read.
pub(super) fn is_version_1(certificate: &CertificateDer<'_>) -> bool {
    contents(certificate).is_ok_and(|contents| contents.version == Version::V1)
}

fn has_no_alternative_names(certificate: &CertificateDer<'_>) -> bool {
    contents(certificate).is_ok_and(|contents| {
        let mut extensions = contents.extensions.iter().flatten();
        extensions.all(|extension| extension.extn_id != SubjectAltName::OID)
    })
}

/// A wildcard counts only among the alternative names.
fn check_common_name(
    certificate: &CertificateDer<'_>,
    host: &ServerName<'_>,
) -> Result<(), CertificateError> {
    let subject = contents(certificate)?.subject;
    let mut attributes = subject.0.iter().flat_map(|name| name.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    let common_name = common_name.map(|attribute| attribute.value.value());
    if common_name.is_some_and(|name| name.eq_ignore_ascii_case(host.to_str().as_bytes())) {
        return Ok(());
    }
    Err(CertificateError::NotValidForName)
}

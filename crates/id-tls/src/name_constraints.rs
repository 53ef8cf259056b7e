//! Which hosts an authority may vouch for, by RFC 5280's name constraints. Pure.

use std::net::IpAddr;

use rustls::pki_types::{CertificateDer, ServerName};
use x509_cert::Certificate;
use x509_cert::der::{self, Decode};
use x509_cert::ext::pkix::NameConstraints;
use x509_cert::ext::pkix::constraints::name::GeneralSubtrees;
use x509_cert::ext::pkix::name::GeneralName;

#[derive(Debug, thiserror::Error)]
#[error("the authority's name constraints do not permit this host")]
pub(crate) struct HostNotPermitted;

/// Those of `authorities` that may vouch for `host`. One that cannot be read may not.
pub(crate) fn permitting<'a>(
    host: &ServerName<'_>,
    authorities: &[CertificateDer<'a>],
) -> Vec<CertificateDer<'a>> {
    let host = host.to_str().to_ascii_lowercase();
    let mut authorities = authorities.to_vec();
    authorities.retain(|authority| permits(authority, &host).unwrap_or(false));
    authorities
}

fn permits(authority: &[u8], host: &str) -> der::Result<bool> {
    let contents = Certificate::from_der(authority)?.tbs_certificate;
    let Some((_is_critical, constraints)) = contents.get::<NameConstraints>()? else {
        return Ok(true);
    };
    let coverage = |subtrees: Option<GeneralSubtrees>| -> Vec<bool> {
        let subtrees = subtrees.iter().flatten();
        subtrees
            .filter_map(|subtree| covers(&subtree.base, host))
            .collect()
    };
    let permitted = coverage(constraints.permitted_subtrees);
    let excluded = coverage(constraints.excluded_subtrees);
    Ok((permitted.is_empty() || permitted.contains(&true)) && !excluded.contains(&true))
}

/// `None` for a constraint that is not about hosts.
fn covers(constraint: &GeneralName, host: &str) -> Option<bool> {
    match constraint {
        GeneralName::DnsName(domain) => {
            Some(is_in_domain(host, &domain.as_str().to_ascii_lowercase()))
        }
        GeneralName::IpAddress(network) => Some(is_in_network(host, network.as_bytes())),
        _ => None,
    }
}

/// A domain with a leading dot covers only the names below it, and an empty one covers all.
fn is_in_domain(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|labels| {
        labels.is_empty() || labels.ends_with('.') || domain.is_empty() || domain.starts_with('.')
    })
}

/// `network` is an address followed by its mask.
fn is_in_network(host: &str, network: &[u8]) -> bool {
    let address = match host.parse() {
        Ok(IpAddr::V4(address)) => address.octets().to_vec(),
        Ok(IpAddr::V6(address)) => address.octets().to_vec(),
        Err(_) => return false,
    };
    let (base, mask) = network.split_at(network.len() / 2);
    base.len() == address.len()
        && (0..base.len()).all(|byte| address[byte] & mask[byte] == base[byte] & mask[byte])
}

#[cfg(test)]
mod tests {
    use super::is_in_network;

    #[test]
    fn a_network_covers_only_its_own_addresses() {
        let network = [10, 1, 0, 0, 255, 255, 0, 0];
        assert!(is_in_network("10.1.2.3", &network));
        for host in ["10.2.2.3", "a01::", "db.invalid"] {
            assert!(!is_in_network(host, &network), "{host}");
        }
    }
}

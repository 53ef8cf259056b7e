//! What sqlx checks of a server's certificate. Pure.
//!
//! Below its two strictest modes, it ignores a root certificate. In those, it adds that to the public
//! ones, so only a check of the host proves anything. Where a root certificate is named and no mode, the
//! store's connections therefore take the strictest.

use id_core::store::Finding;

/// How one of the two servers spells the options.
pub(crate) struct Names {
    pub root: &'static str,
    pub mode: &'static str,
    pub verify_issuer: &'static str,
    pub verify_host: &'static str,
}

impl Names {
    pub fn root_is_ignored(&self) -> Finding {
        let Self { root, mode, .. } = self;
        let problem = format!("{root} is ignored at this {mode}, so any server is accepted");
        Finding::new(problem, self.fix())
    }

    pub fn public_roots_count(&self) -> Finding {
        let Self {
            root,
            mode,
            verify_issuer,
            ..
        } = self;
        let problem = format!(
            "{mode}={verify_issuer} accepts a certificate for any host from any public authority, even with {root}"
        );
        Finding::new(problem, self.fix())
    }

    fn fix(&self) -> String {
        let Self {
            mode, verify_host, ..
        } = self;
        format!(
            "set {mode}={verify_host}, and use a host that the server's certificate lists in its subjectAltName"
        )
    }

    /// For a handshake that failed.
    pub fn remedy(&self) -> String {
        let Self {
            root,
            mode,
            verify_issuer,
            verify_host,
        } = self;
        format!(
            "check the port and the TLS options. With no {mode}, {root} means {verify_host}, so the server needs a \
             certificate from that authority that lists this host. {mode}={verify_issuer} does not check the host"
        )
    }
}

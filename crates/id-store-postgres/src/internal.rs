//! What `idctl` needs of this crate. **It can change in any release.**

use id_core::Result;
use id_sql::internal::Link;
use tokio_postgres::config::TargetSessionAttrs;

/// Of several hosts, any will do unless it `needs_primary`.
pub fn link(url: &str, needs_primary: bool) -> Result<Link> {
    let (mut target, settings) = crate::url::parse(url, |variable| std::env::var(variable).ok())?;
    if !needs_primary {
        for config in &mut target.configs {
            config.target_session_attrs(TargetSessionAttrs::Any);
        }
    }
    Link::new(target, &settings)
}

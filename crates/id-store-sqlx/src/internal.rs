//! What `idctl` needs of this crate. **It can change in any release.**

use std::sync::Arc;

use id_core::Result;
use id_sql::internal::Link;

use crate::mysql::MySqlDriver;

/// It also works on a replica.
pub fn mysql_link(url: &str) -> Result<Link> {
    let (options, settings) = crate::mysql_url::parse(url)?;
    Link::new(MySqlDriver::Url(Arc::new(options)), &settings)
}

//! What this project's own crates share. **It can change in any release**, so they pin one version.
//!
//! The few methods that rustdoc hides are part of it.

pub use crate::lock::lock;
pub use crate::store::backlog::Backlog;
pub use crate::store::confirmation::{Confirmation, SystemMoment};
pub use crate::store::kit::backoff::ConnectBackoff;
pub use crate::store::kit::findings::{findings, log_findings};
pub use crate::store::kit::hosts::is_loopback;
pub use crate::store::wrapper::Wrapper;

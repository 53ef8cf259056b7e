//! Finding the settings that put the promise at risk.

use std::collections::HashMap;

use id_core::store::Finding;
use id_core::{Durability, Result};

use crate::admission::{ask_if_allowed, survey};
use crate::connection::Connection;
use crate::target::Target;

/// What speaks against calling this store trusted.
pub(crate) async fn audit(mut connection: Connection, target: &Target) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if target.options.durability != Durability::Trusted {
        return Ok(findings);
    }
    let mut note = |problem: &str, fix: &str| {
        let problem = format!("{target} is declared trusted, but {problem}");
        let finding = Finding::new(problem, format!("{fix}, or use durability=guarded"));
        findings.extend((!findings.contains(&finding)).then_some(finding));
    };
    let mut question = redis::cmd("CONFIG");
    question.arg("GET").arg("*append*");
    for (primary, info) in survey(&mut connection, target).await? {
        let config: Option<HashMap<String, String>> =
            ask_if_allowed(&mut connection, target, &primary, &question).await?;
        let count = |name| info.as_ref().and_then(|info| info.get::<u32>(name));
        let differs = |name: &str, wanted: &str| {
            let value = config.as_ref().and_then(|config| config.get(name));
            value.is_some_and(|value| value != wanted)
        };
        if count("aof_enabled") == Some(0)
            || differs("appendonly", "yes")
            || differs("appendfsync", "always")
            || differs("no-appendfsync-on-rewrite", "no")
        {
            note(
                "it does not fsync every write",
                "set appendonly yes, appendfsync always and no-appendfsync-on-rewrite no",
            );
        } else if config.is_none() || info.is_none() {
            note("its settings cannot be read", "grant +info and +config|get");
        }
        if count("connected_slaves").is_some_and(|replicas| replicas > 0) {
            note(
                "it has a replica, and a failover can lose writes",
                "run it alone",
            );
        }
    }
    Ok(findings)
}

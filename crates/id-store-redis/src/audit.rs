//! Finding the settings that put the promise at risk, and those that cannot be checked.

use std::collections::HashMap;

use futures_util::future::join_all;
use id_core::store::Finding;
use id_core::{Error, Result};

use crate::admission::read_info;
use crate::connection::Connection;
use crate::deployment::Deployment;
use crate::info::Info;
use crate::server::Primary;
use crate::target::{Target, Topology};

/// The settings under which a write is on disk before it is acknowledged.
const FSYNC_EVERY_WRITE: [(&str, &str); 3] = [
    ("appendonly", "yes"),
    ("appendfsync", "always"),
    ("no-appendfsync-on-rewrite", "no"),
];

/// Fails only if no primary answers.
pub(crate) async fn audit(deployment: &Deployment, target: &Target) -> Result<Vec<Finding>> {
    let primaries = deployment.primaries().await?;
    let read = |primary| primary_findings(primary, target);
    let answers = join_all(primaries.iter().map(read)).await;
    if answers.iter().all(Result::is_err)
        && let Some(Err(error)) = answers.first()
    {
        return Err(error.clone());
    }
    let mut findings = url_findings(target);
    for answer in answers {
        for finding in answer.unwrap_or_else(|error| vec![not_checked(&error)]) {
            // The primaries of a cluster usually have the same settings.
            if !findings.contains(&finding) {
                findings.push(finding);
            }
        }
    }
    Ok(findings)
}

async fn primary_findings(primary: &Primary, target: &Target) -> Result<Vec<Finding>> {
    let read = |connection: Connection| async move {
        // A guarded store does not depend on it.
        let mut config = None;
        if !target.is_guarded() {
            let mut question = redis::cmd("CONFIG");
            question.arg("GET").arg("*append*");
            config = connection.ask_if_allowed(&question).await?;
        }
        Ok((read_info(&connection).await?, config.unwrap_or_default()))
    };
    let (info, config) = primary.server.call(read).await?;
    let info = info.as_ref();
    let mut risks = info.map_or_else(Vec::new, |info| info_findings(info, target));
    // Why it may be believed after it was replaced.
    for panel in primary.server.panels() {
        risks.extend(panel.risks().await);
    }
    let mut findings = about(target, risks);
    if !target.is_guarded() {
        for (problem, fix) in against_trust(info, &config) {
            let problem = format!("{target} is declared trusted, but {problem}");
            let fix = format!("{fix}, or use durability=guarded");
            findings.push(Finding::new(problem, fix));
        }
    }
    Ok(findings)
}

fn not_checked(error: &Error) -> Finding {
    let problem = format!("a primary's settings were not checked: {}", error.problem());
    Finding::new(problem, error.remedy().unwrap_or("check them by hand"))
}

fn url_findings(target: &Target) -> Vec<Finding> {
    let mut findings = Vec::new();
    let can_fail_over = !matches!(target.topology, Topology::Single);
    if can_fail_over && target.is_guarded() && target.options.accept_risk {
        findings.push(Finding::new(
            "its URL has accept_risk=true, so a primary that is cut off is believed, and IDs can \
             repeat in a network partition",
            "remove that option",
        ));
    }
    if target.tls.as_ref().is_some_and(|tls| tls.insecure) {
        findings.push(Finding::new(
            "its certificate is not checked, so another server can pose as it",
            "replace insecure=true with cacert, if the provider publishes a certificate",
        ));
    }
    about(target, findings)
}

fn about(target: &Target, mut findings: Vec<Finding>) -> Vec<Finding> {
    for finding in &mut findings {
        finding.problem = format!("{target}: {}", finding.problem);
    }
    findings
}

/// Each problem with its fix. `config` is empty if the user may not read it.
fn against_trust(
    info: Option<&Info>,
    config: &HashMap<String, String>,
) -> Vec<(&'static str, &'static str)> {
    let differs = |&(name, wanted)| config.get(name).is_some_and(|value| value != wanted);
    let is_hidden = |&(name, _)| !config.contains_key(name);
    let mut reasons = Vec::new();
    if info.is_some_and(Info::has_no_append_only_file) || FSYNC_EVERY_WRITE.iter().any(differs) {
        reasons.push((
            "it does not fsync every write",
            "set appendonly yes, appendfsync always and no-appendfsync-on-rewrite no",
        ));
    } else if info.is_none() || FSYNC_EVERY_WRITE.iter().any(is_hidden) {
        reasons.push((
            "its settings cannot be read",
            "grant +info and +config|get, or ask its provider whether it fsyncs every write",
        ));
    }
    if info.is_some_and(Info::has_replicas) {
        reasons.push((
            "it has a replica, and a failover can lose writes",
            "run it alone",
        ));
    }
    reasons
}

fn info_findings(info: &Info, target: &Target) -> Vec<Finding> {
    let mut findings = info.risks(target.is_guarded());
    if info.eviction_policy().is_none() {
        findings.push(Finding::new(
            "it does not show its eviction policy",
            "make sure that it never evicts a key that has no expiry",
        ));
    }
    if info.is_cluster_node() && !target.is_cluster() {
        findings.push(Finding::new(
            "it is one node of a cluster, so the counters on the other nodes are out of reach",
            "use redis+cluster://",
        ));
    }
    findings
}

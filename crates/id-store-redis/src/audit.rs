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

/// What one primary shows of its settings.
struct PrimarySettings {
    info: Option<Info>,
    /// Empty if the user may not read it, and on a guarded store, which does not depend on it.
    config: HashMap<String, String>,
    /// Why it may be believed after it was replaced.
    partition_risks: Vec<Finding>,
}

/// Fails only if no primary answers.
pub(crate) async fn audit(deployment: &Deployment, target: &Target) -> Result<Vec<Finding>> {
    let primaries = deployment.primaries().await?;
    let read = |primary| read_settings(primary, target);
    let answers = join_all(primaries.iter().map(read)).await;
    if answers.iter().all(Result::is_err)
        && let Some(Err(error)) = answers.first()
    {
        return Err(error.clone());
    }
    let mut findings = url_findings(target);
    for answer in answers {
        let of_this_primary = match answer {
            Ok(settings) => settings.findings(target),
            Err(error) => vec![not_checked(&error)],
        };
        for finding in of_this_primary {
            // The primaries of a cluster usually have the same settings.
            if !findings.contains(&finding) {
                findings.push(finding);
            }
        }
    }
    Ok(findings)
}

async fn read_settings(primary: &Primary, target: &Target) -> Result<PrimarySettings> {
    let read = |connection: Connection| async move {
        let mut config = None;
        if !target.is_guarded() {
            let mut question = redis::cmd("CONFIG");
            question.arg("GET").arg("*append*");
            config = connection.ask_if_allowed(&question).await?;
        }
        Ok(PrimarySettings {
            info: read_info(&connection).await?,
            config: config.unwrap_or_default(),
            partition_risks: Vec::new(),
        })
    };
    let mut settings = primary.server.call(read).await?;
    for panel in primary.server.panels() {
        settings.partition_risks.extend(panel.risks().await);
    }
    Ok(settings)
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
    findings
        .into_iter()
        .map(|finding| about(target, finding))
        .collect()
}

fn about(target: &Target, finding: Finding) -> Finding {
    Finding::new(format!("{target}: {}", finding.problem), finding.fix)
}

impl PrimarySettings {
    fn findings(&self, target: &Target) -> Vec<Finding> {
        let of_info = self
            .info
            .iter()
            .flat_map(|info| info_findings(info, target));
        let of_any_store = of_info.chain(self.partition_risks.iter().cloned());
        let mut findings: Vec<Finding> =
            of_any_store.map(|finding| about(target, finding)).collect();
        if !target.is_guarded() {
            findings.extend(self.against_trust().into_iter().map(|(problem, fix)| {
                let problem = format!("{target} is declared trusted, but {problem}");
                Finding::new(problem, format!("{fix}, or use durability=guarded"))
            }));
        }
        findings
    }

    /// Each problem with its fix.
    fn against_trust(&self) -> Vec<(&'static str, &'static str)> {
        let info = self.info.as_ref();
        let differs = |&(name, wanted)| self.config.get(name).is_some_and(|value| value != wanted);
        let is_hidden = |&(name, _)| !self.config.contains_key(name);
        let mut reasons = Vec::new();
        if info.is_some_and(Info::has_no_append_only_file) || FSYNC_EVERY_WRITE.iter().any(differs)
        {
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

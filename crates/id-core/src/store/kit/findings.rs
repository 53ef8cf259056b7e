//! Running a store's audit.

use crate::store::{Finding, HiSource};

/// What the store's [audit](HiSource::audit) finds. An audit that fails is a finding too, because
/// nothing is then known about the store's settings.
pub async fn findings(store: &(impl HiSource + ?Sized)) -> Vec<Finding> {
    store.audit().await.unwrap_or_else(|error| {
        let problem = format!("the store's settings were not checked: {}", error.problem());
        let fix = error.remedy().unwrap_or("check them by hand");
        vec![Finding::new(problem, fix)]
    })
}

/// Logs each of the store's [`findings`] as a warning. Call it once, after connecting.
pub async fn log_findings(store: &(impl HiSource + ?Sized)) {
    for Finding { problem, fix } in findings(store).await {
        tracing::warn!("{problem}; {fix}");
    }
}

//! Refusing a server on which the promise cannot be kept.

use id_core::{Error, ErrorKind, Result};

use crate::connection::Connection;
use crate::info::Info;
use crate::target::Target;

/// `None` if the user may not run INFO.
pub(crate) async fn read_info(connection: &Connection) -> Result<Option<Info>> {
    let info = connection.ask_if_allowed(&redis::cmd("INFO")).await?;
    Ok(info.map(Info))
}

/// `info` is `None` if the user may not run INFO.
pub(crate) fn admit(info: Option<&Info>, target: &Target) -> Result<()> {
    match info {
        Some(info) => check(info, target),
        None if target.is_guarded() => Err(refusal(
            "the user may not run INFO, which a guarded store needs to notice lost data",
            "grant it with `ACL SETUSER <user> +info`",
        )),
        // The audit reports that nothing could be checked.
        None => Ok(()),
    }
}

fn check(info: &Info, target: &Target) -> Result<()> {
    if info.is_sentinel() {
        let remedy = "use redis+sentinel://HOST:PORT/MASTER_NAME";
        return Err(refusal("it is a sentinel", remedy));
    }
    // No option accepts a policy that is known to evict counters.
    if let Some(risk) = info.eviction_risk().filter(|_| info.evicts_any_key()) {
        return Err(refusal(&risk.problem, &risk.fix));
    }
    // A cluster's replica can give the slot map, and it redirects every other call.
    if info.is_replica() && !target.is_cluster() {
        let error = Error::new(ErrorKind::Unavailable, "it is a replica");
        return Err(error.with_remedy("connect to the primary"));
    }
    for risk in info.risks(target.is_guarded()) {
        target.options.refuse_unless_accepted(&risk)?;
    }
    Ok(())
}

fn refusal(problem: &str, remedy: &str) -> Error {
    Error::new(ErrorKind::Refused, problem).with_remedy(remedy)
}

//! Questions for whole servers: their settings, and their keys.

use std::collections::HashMap;

use id_core::store::{Finding, List, Page};
use id_core::{Durability, ErrorKind, Result};
use redis::{Cmd, FromRedisValue, InfoDict};

use crate::connection::{Connection, Primary};
use crate::keys;
use crate::target::Target;

const SCAN_COUNT: u32 = 2000;

/// `None` if the user may not ask, or the command is switched off.
async fn ask_if_allowed<T: FromRedisValue>(
    connection: &mut Connection,
    target: &Target,
    primary: &Primary,
    question: &Cmd,
) -> Result<Option<T>> {
    match connection.ask(primary, question).await {
        Ok(answer) => Ok(Some(answer)),
        Err(error) if error.code() == Some("NOPERM") => Ok(None),
        Err(error) if error.detail().is_some_and(|it| it.starts_with("unknown")) => Ok(None),
        Err(error) => Err(target.failed(error)),
    }
}

/// The INFO of each primary that answers. One that is down must not stop the rest of a cluster.
async fn survey(
    connection: &mut Connection,
    target: &Target,
) -> Result<Vec<(Primary, Option<InfoDict>)>> {
    let (mut answers, mut failure) = (Vec::new(), None);
    for primary in connection
        .primaries()
        .await
        .map_err(|it| target.failed(it))?
    {
        match ask_if_allowed(connection, target, &primary, &redis::cmd("INFO")).await {
            Ok(info) => answers.push((primary, info)),
            Err(error) if error.is_retryable() => failure = Some(error),
            Err(error) => return Err(error),
        }
    }
    failure
        .filter(|_| answers.is_empty())
        .map_or(Ok(answers), Err)
}

/// Refuses a server on which the promise cannot be kept.
pub(crate) async fn admit(connection: &mut Connection, target: &Target) -> Result<()> {
    for (_, info) in survey(connection, target).await? {
        let field = |name| info.as_ref().and_then(|info| info.get::<String>(name));
        if info.is_none() && target.options.durability == Durability::Guarded {
            let problem = "the user may not run INFO, which a guarded store needs to notice lost \
                           data; grant it with `ACL SETUSER <user> +info`";
            return Err(target.error(ErrorKind::Refused, problem));
        }
        if let Some(policy) = field("maxmemory_policy").filter(|it| it.starts_with("allkeys-")) {
            let problem = format!(
                "its maxmemory-policy is {policy}, which can evict a counter; set it to \
                 noeviction or a volatile-* policy"
            );
            return Err(target.error(ErrorKind::Refused, problem));
        }
        if field("role").is_some_and(|role| role != "master") {
            let problem = "it is a replica; connect to the primary";
            return Err(target.error(ErrorKind::Unavailable, problem));
        }
    }
    Ok(())
}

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

/// One SCAN step. The page's cursor is `SLOT:CURSOR`, because SCAN covers one primary.
pub(crate) async fn scan(mut connection: Connection, target: &Target, list: &List) -> Result<Page> {
    let (slot, cursor) = (list.cursor.as_deref().unwrap_or("0:0").split_once(':'))
        .and_then(|(slot, cursor)| slot.parse::<u16>().ok().zip(cursor.parse::<u64>().ok()))
        .ok_or_else(|| target.error(ErrorKind::InvalidInput, "that is not a listing's cursor"))?;
    let step = async {
        let primaries = connection.primaries().await?;
        let mut primaries = primaries.iter().filter(|it| it.slot >= slot);
        let Some(primary) = primaries.next() else {
            return Ok(Page::new(Vec::new(), None));
        };
        let mut scan = redis::cmd("SCAN");
        scan.arg(if primary.slot == slot { cursor } else { 0 });
        scan.arg("COUNT").arg(SCAN_COUNT).arg("MATCH");
        scan.arg(keys::pattern(&target.prefix, &list.prefix));
        let (cursor, found): (u64, Vec<Vec<u8>>) = connection.ask(primary, &scan).await?;
        let next = match cursor {
            0 => primaries.next().map(|next| format!("{}:0", next.slot)),
            _ => Some(format!("{}:{cursor}", primary.slot)),
        };
        let name = |key: &Vec<u8>| keys::name(&target.prefix, str::from_utf8(key).ok()?);
        Ok(Page::new(found.iter().filter_map(name).collect(), next))
    };
    step.await.map_err(|error| target.failed(error))
}

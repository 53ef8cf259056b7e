//! Checking a server before it is used.

use id_core::{Durability, ErrorKind, Result};
use redis::{Cmd, FromRedisValue, InfoDict};

use crate::connection::{Connection, Primary};
use crate::target::Target;

/// `None` if the user may not ask, or the command is switched off.
pub(crate) async fn ask_if_allowed<T: FromRedisValue>(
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
pub(crate) async fn survey(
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

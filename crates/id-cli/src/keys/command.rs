//! The command's arguments, and what it prints.

use anyhow::{Result, bail, ensure};
use id_sql::internal::Link;

use super::check;
use super::row::row;
use super::state::State;
use crate::args::KeysArgs;
use crate::output::{Output, progress_bar, tell};

const HEADINGS: [&str; 9] = [
    "schema", "table", "column", "position", "largest", "limit", "used", "state", "note",
];

pub async fn run(url: &str, request: KeysArgs, output: &mut Output) -> Result<()> {
    let entries = check(link(url, request.yes)?, &request, progress_bar()).await?;
    if entries.is_empty() {
        let none = "no sequence or AUTO_INCREMENT column was found";
        let hidden = "MySQL shows only the tables that the user has a privilege on";
        ensure!(
            request.schema.is_none() && request.table.is_none() && request.sequence.is_none(),
            "{none} under that name. Give names exactly, in their letter case and with no quotes, a \
             schema only with --schema, and a partition by its parent. {hidden}"
        );
        tell(format!("{none} in the URL's database. {hidden}"));
    }
    let is_json = output.json;
    let objects = entries.iter().map(|it| row(it, request.warn_at, is_json));
    let written = output
        .list(&HEADINGS, objects)
        .and_then(|()| output.flush());

    let states = Vec::from_iter(entries.iter().map(|it| it.state(request.warn_at)));
    let count = |state| states.iter().filter(|&&it| it == state).count();
    if !request.raise && count(State::Behind) > 0 {
        tell("`idctl keys --raise` says how it would mend those behind");
    } else if request.raise && !request.yes {
        tell("nothing was changed; add --yes to do it");
    }
    let total = entries.len();
    let unchecked = count(State::Unchecked);
    if unchecked > 0 {
        tell("`idctl keys --sequence S --table T` compares a sequence with a table's keys");
    }
    let troubled = total - count(State::Ready) - unchecked;
    match (troubled, unchecked) {
        (0, 0) => {}
        (0, _) => tell(format!("unchecked: {unchecked} of {total}")),
        (_, 0) => bail!("not ready: {troubled} of {total}"),
        _ => bail!("not ready: {troubled} of {total}, and unchecked: {unchecked}"),
    }
    written
}

/// Of several hosts, any will do unless it `needs_primary`.
fn link(url: &str, needs_primary: bool) -> Result<Link> {
    let (scheme, _) = url.trim().split_once([':', '+']).unwrap_or_default();
    match scheme.to_lowercase().as_str() {
        "postgres" | "postgresql" => Ok(id_store_postgres::internal::link(url, needs_primary)?),
        #[cfg(feature = "mysql")]
        "mysql" | "mariadb" => Ok(id_store_sqlx::internal::mysql_link(url)?),
        #[cfg(not(feature = "mysql"))]
        "mysql" | "mariadb" => bail!("that URL needs the `mysql` feature of id-cli"),
        "sqlite" => bail!(
            "there is nothing to check on SQLite, which takes each new key from the table's \
             largest; give a PostgreSQL or MySQL URL with --store or $ID_STORE"
        ),
        "redis" | "rediss" | "valkey" | "valkeys" => bail!(
            "there is nothing to check on Redis, which has no tables that a counter could be \
             behind; give the URL of the PostgreSQL or MySQL that has your rows"
        ),
        _ => bail!("keys needs a URL that starts with postgres:// or mysql://"),
    }
}

//! Running a batch on the store's own table.

use super::engine::{check_engine, select_engine};
use super::records;
use super::server::{MySql, lock_did_not_hold};
use super::writes::Writes;
use crate::batch::{Batch, Committed, Effect};
use crate::fault::{Fault, Missing};
use crate::session::Session;

pub(super) async fn check_own_engine(server: &MySql, session: &mut Session) -> Result<(), Fault> {
    let select = select_engine(server.schema.as_deref(), &server.table_name);
    let lines = session.run(vec![select]).await?.lines;
    session.notes.has_checked_engine = check_engine(&lines, &server.table)?;
    Ok(())
}

pub(super) async fn commit(
    server: &MySql,
    session: &mut Session,
    batch: &Batch<'_>,
) -> Result<Committed, Fault> {
    match commit_on_table(server, session, batch).await {
        Err(fault) if fault.is_missing(Missing::Table) => {}
        result => return result,
    }
    if batch.creations.is_empty() {
        return only_read(server, session, batch, vec![records::select_time()]).await;
    }
    session
        .run(vec![records::create_table(&server.table)])
        .await?;
    commit_on_table(server, session, batch).await
}

async fn commit_on_table(
    server: &MySql,
    session: &mut Session,
    batch: &Batch<'_>,
) -> Result<Committed, Fault> {
    if !batch.writes() {
        only_read(server, session, batch, records::reads(&server.table, batch)).await
    } else if session.notes.writes_alone {
        write_alone(server, session, batch).await
    } else {
        write_under_locks(server, session, batch).await
    }
}

async fn only_read(
    server: &MySql,
    session: &mut Session,
    batch: &Batch<'_>,
    mut statements: Vec<String>,
) -> Result<Committed, Fault> {
    if !server.colocation.is_on() {
        return Ok(records::read(
            batch,
            &session.run(statements).await?.lines,
            None,
        )?);
    }
    statements.push(server.select_state());
    let lines = session.run(statements).await?.lines;
    Ok(records::read(
        batch,
        &lines,
        server.check_writable(&lines)?,
    )?)
}

/// Runs the statements and the batch's reads, and decides what to write.
async fn read_and_decide<'a>(
    server: &MySql,
    session: &mut Session,
    batch: &Batch<'a>,
    mut statements: Vec<String>,
) -> Result<(Writes<'a>, Committed), Fault> {
    statements.extend(records::reads(&server.table, batch));
    let lines = session.run(statements).await?.lines;
    let run = server.check_writable(&lines)?;
    if !session.notes.has_checked_engine {
        check_own_engine(server, session).await?;
    }
    let mut committed = records::read(batch, &lines, run)?;
    let writes = Writes::decide(batch, &lines, &mut committed.effects);
    Ok((writes, committed))
}

async fn write_under_locks(
    server: &MySql,
    session: &mut Session,
    batch: &Batch<'_>,
) -> Result<Committed, Fault> {
    let notes = session.notes;
    let locking = if batch.waits_for_locks {
        "FOR UPDATE"
    } else {
        "FOR UPDATE SKIP LOCKED"
    };
    let mut statements = server.begin();
    statements.extend(records::targets(&server.table, batch, locking));
    // Creators take turns, because inserts that meet on one name can deadlock. If the turn does not
    // come, they go on, and the primary key still decides.
    if !batch.creations.is_empty() && notes.has_named_locks() {
        statements.push("DO GET_LOCK('id-sql creation', 1)".into());
    }
    let (writes, committed) = read_and_decide(server, session, batch, statements).await?;
    let statements = [
        writes.statements(&server.table),
        notes.end_transaction("COMMIT"),
    ]
    .concat();
    if !writes.confirm(&session.run(statements).await?.lines, true)? {
        return Err(lock_did_not_hold().into());
    }
    Ok(committed)
}

async fn write_alone(
    server: &MySql,
    session: &mut Session,
    batch: &Batch<'_>,
) -> Result<Committed, Fault> {
    // It was put together before this connection showed that it can share no commit.
    if batch.len > 1 {
        return Ok(Committed {
            effects: vec![Effect::LostRace; batch.len],
            witness: None,
            run: None,
        });
    }
    let mut statements = vec![server.select_state()];
    statements.extend(records::targets(&server.table, batch, ""));
    let (writes, mut committed) = read_and_decide(server, session, batch, statements).await?;
    let statements = writes.statements(&server.table);
    if !statements.is_empty() && !writes.confirm(&session.run(statements).await?.lines, false)? {
        committed.effects = vec![Effect::LostRace];
    }
    Ok(committed)
}

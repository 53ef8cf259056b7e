//! Errors about another application's tables, in place of those about the store's own. Pure.

use std::fmt::Display;

use id_core::{Error, ErrorKind};

use crate::fault::{Blame, Fault, Missing};

pub(crate) fn missing(problem: String) -> Error {
    Error::new(ErrorKind::NotFound, problem)
        .with_remedy("check the name, which must be exact, in letter case too")
}

/// Replaces advice that is meant for the store's own table.
pub(crate) fn needs(privilege: String) -> impl FnOnce(Fault) -> Fault {
    move |fault| match fault.blame {
        Blame::Table(Missing::Privilege) => {
            fault.map_error(|error| error.with_remedy(format!("the role needs {privilege}")))
        }
        Blame::Table(Missing::Table | Missing::Column) => {
            fault.map_error(|error| missing(error.problem().into()))
        }
        _ => fault,
    }
}

/// For the statement that reads the largest key. Trying that again would only add to the load.
pub(crate) fn of_key_check(keys: impl Display) -> impl FnOnce(Fault) -> Fault {
    move |fault| {
        if fault.blame != Blame::TooSlow {
            return needs(format!("SELECT on {keys}"))(fault);
        }
        let problem = format!("finding the largest key in {keys} takes too long");
        let error = Error::new(ErrorKind::Refused, problem)
            .with_remedy("index that column, raise the store's timeout, or call `unchecked`");
        Fault { error, ..fault }
    }
}

/// For a statement on a table with row security, whose policy can fail in any way. `instead` is
/// another way out.
pub(crate) fn under_row_security(
    table: &str,
    instead: &str,
) -> impl FnOnce(Fault) -> Fault + use<> {
    let context = format!("the table {table:?} has row security, and its policy failed");
    let remedy = format!(
        "the store's connections have none of the settings that the application makes, so use a \
         role that bypasses row security{instead}"
    );
    move |fault| match fault.blame {
        Blame::Request | Blame::Table(Missing::Setting) => {
            fault.map_error(|error| error.with_context(context).with_remedy(remedy))
        }
        _ => fault,
    }
}

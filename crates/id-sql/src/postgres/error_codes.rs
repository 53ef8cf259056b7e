//! What each SQLSTATE means for the request, and what the user can do about it. Pure.

use crate::fault::{Blame, Meaning, Missing};

pub(crate) fn meaning(code: &str, message: &str) -> Meaning {
    let class = code.get(..2).unwrap_or(code);
    match (class, code) {
        (_, "28000") => Meaning::refused(Blame::Server)
            .remedy("check the user, sslmode, sslcert and the server's pg_hba.conf"),
        ("28", _) => Meaning::LOGIN,
        // PgBouncer has one code, of class 08, for all its errors.
        _ if message.contains("authentication failed") => Meaning::LOGIN,
        ("08", _) if message.contains("query_wait_timeout") => Meaning::passing(Blame::Server)
            .remedy(
                "the pooler, PgBouncer, had no server connection to spare. Check that it reaches \
                 the server, and give the store a pool of its own there",
            ),
        (_, "55P03" | "40001" | "40P01") => Meaning::LOCKED,
        (_, "3D000" | "3F000") => Meaning::WRONG_PLACE,
        (_, "42P01") => Meaning::NO_TABLE,
        (_, "42703") => Meaning::NO_COLUMN,
        (_, "42704") => Meaning::refused(Blame::Table(Missing::Setting)),
        (_, "42501") if message.starts_with("new row violates row-level security") => {
            Meaning::refused(Blame::Request).remedy("check the table's policies")
        }
        (_, "42501") => Meaning::NO_PRIVILEGE,
        (_, "57014") => Meaning::TOO_SLOW,
        (_, "25006") => Meaning::READ_ONLY,
        (_, "53300") => Meaning::TOO_MANY_CONNECTIONS,
        // Another writer took a sequence's last values first. The next attempt sees its end.
        (_, "2200H") => Meaning::passing(Blame::Request).remedy("widen the sequence"),
        (_, "22P05") => Meaning::refused(Blame::Request)
            .remedy("use only characters that the database's encoding has, or a UTF8 database"),
        ("22", _) => Meaning::refused(Blame::Request),
        ("23" | "P0", _) => Meaning::TRIGGER_OR_CONSTRAINT,
        // The connection, the transaction's state, resources, a shutdown, the disk. The proxies of
        // Neon and Supabase report passing faults as internal errors.
        ("08" | "25" | "40" | "53" | "55" | "57" | "58", _) | (_, "XX000") => Meaning::SERVER,
        _ => Meaning::refused(Blame::Server),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_in_pgbouncer_names_the_pooler() {
        let remedy = meaning("08P01", "query_wait_timeout").remedy.unwrap();
        assert!(remedy.contains("PgBouncer"), "{remedy}");
    }

    #[test]
    fn a_setting_that_a_policy_lacks_is_told_apart() {
        let found = meaning(
            "42704",
            "unrecognized configuration parameter \"app.tenant\"",
        );
        assert_eq!(found.blame, Blame::Table(Missing::Setting));
        assert_eq!(found.remedy, None);
    }
}

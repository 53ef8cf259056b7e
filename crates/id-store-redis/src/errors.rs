//! Errors that name the server. Pure.

use std::fmt;

use id_core::{Error, ErrorKind};
use redis::RedisError;

use crate::target::{Target, Topology};

impl Target {
    pub fn error(&self, kind: ErrorKind, problem: impl fmt::Display) -> Error {
        Error::new(kind, format!("{self}: {problem}"))
    }

    pub fn damaged(&self, problem: impl fmt::Display) -> Error {
        self.error(ErrorKind::Corrupt, problem)
    }

    pub fn failed(&self, error: RedisError) -> Error {
        use redis::ErrorKind::*;
        // The cluster client keeps only the text of the error that stopped it from connecting.
        let text = error.to_string();
        let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let (kind, remedy) = match (error.kind(), error.code()) {
            (AuthenticationFailed, _) => (ErrorKind::Refused, "check the user and password"),
            _ if says(&["NOAUTH", "WRONGPASS", "AuthenticationFailed"]) => {
                (ErrorKind::Refused, "check the user and password")
            }
            _ if says(&["invalid peer certificate"]) => (ErrorKind::Refused, "check cacert"),
            (_, Some("NOPERM")) => (ErrorKind::Refused, "grant it with ACL SETUSER"),
            (_, Some("WRONGTYPE")) => (ErrorKind::Corrupt, "pick a prefix that nothing else uses"),
            (_, Some("MOVED")) if self.topology != Topology::Cluster => (
                ErrorKind::Refused,
                "it is a cluster, so use redis+cluster://",
            ),
            (_, Some("ERR")) if !says(&["max number of clients", "READONLY", "OOM", "MISCONF"]) => {
                (ErrorKind::Refused, "check its settings and the user's ACL")
            }
            (InvalidClientConfig, _) => (ErrorKind::InvalidInput, "check the URL"),
            _ => (ErrorKind::Unavailable, "check the server and the URL"),
        };
        Error::with_source(kind, format!("{self}: {text}; {remedy}"), error)
    }
}

//! The only place that asks which kind of server a driver has.

use id_core::{Error, Result};

use crate::dialect::Sql;
use crate::driver::{Dialect, Failure};
use crate::fault::Meaning;
use crate::settings::Settings;
use crate::{mysql, postgres};

/// The store's work on that kind of server, unless the settings cannot work there.
pub(crate) fn sql_for(dialect: Dialect, settings: &Settings) -> Result<Box<dyn Sql>> {
    let sql: Box<dyn Sql> = match dialect {
        Dialect::Postgres => Box::new(postgres::server::Postgres::new(settings)),
        Dialect::MySql => Box::new(mysql::server::MySql::new(settings)?),
    };
    for name in settings.schema.iter().chain([&settings.table]) {
        sql.check_identifier("schema and table", name)?;
    }
    settings.check_timeout()?;
    Ok(sql)
}

impl Dialect {
    /// The meaning of a server's error.
    pub(crate) fn meaning(self, code: &str, message: &str) -> Meaning {
        match self {
            Self::Postgres => postgres::error_codes::meaning(code, message),
            Self::MySql => mysql::error_codes::meaning(code, message),
        }
    }

    /// What ends any transaction of a [`Link`](crate::link::Link), and gives up any lock.
    pub(crate) fn rollback_and_unlock(self) -> &'static str {
        match self {
            Self::Postgres => "ROLLBACK",
            Self::MySql => "ROLLBACK AND NO CHAIN NO RELEASE; UNLOCK TABLES",
        }
    }
}

impl Failure {
    /// The error that a user would get, with its kind and its remedy.
    #[doc(hidden)]
    pub fn into_error(self, dialect: Dialect) -> Error {
        self.into_fault(dialect).error
    }
}

//! The only place that asks which kind of server a driver has.

use id_core::{Error, Result};

use crate::dialect::Sql;
use crate::driver::{Dialect, Failure};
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

impl Failure {
    /// The error that a user would get, with its kind and its remedy.
    pub fn into_error(self, dialect: Dialect) -> Error {
        let error_codes = match dialect {
            Dialect::Postgres => postgres::error_codes::meaning,
            Dialect::MySql => mysql::error_codes::meaning,
        };
        self.into_fault(error_codes).error
    }
}

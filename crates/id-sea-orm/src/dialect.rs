//! Writes SQL and its bound values for one kind of server, as SeaORM does.

use std::fmt::Write;

use sea_orm::sea_query::{
    Expr, MysqlQueryBuilder, PostgresQueryBuilder, QueryBuilder, SqlWriterValues,
    SqliteQueryBuilder, TableRef, TableRefBuilder,
};
use sea_orm::{ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, Statement, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Postgres,
    /// MariaDB too.
    MySql,
    Sqlite,
}

impl Dialect {
    pub fn of(backend: DbBackend) -> Result<Self, DbErr> {
        match backend {
            DbBackend::Postgres => Ok(Self::Postgres),
            DbBackend::MySql => Ok(Self::MySql),
            DbBackend::Sqlite => Ok(Self::Sqlite),
            other => Err(DbErr::BackendNotSupported {
                db: other.as_str(),
                ctx: "Batch",
            }),
        }
    }

    pub fn table_name(self, table: &TableRef) -> String {
        let mut name = String::new();
        match self {
            Self::Postgres => PostgresQueryBuilder.prepare_table_ref_iden(table, &mut name),
            Self::MySql => MysqlQueryBuilder.prepare_table_ref_iden(table, &mut name),
            Self::Sqlite => SqliteQueryBuilder.prepare_table_ref_iden(table, &mut name),
        }
        name
    }

    /// A statement that starts with `text`.
    pub fn sql(self, text: &str) -> Sql {
        let (backend, writer) = match self {
            Self::Postgres => (DbBackend::Postgres, SqlWriterValues::new("$", true)),
            Self::MySql => (DbBackend::MySql, SqlWriterValues::new("?", false)),
            Self::Sqlite => (DbBackend::Sqlite, SqlWriterValues::new("?", false)),
        };
        let mut sql = Sql {
            dialect: self,
            backend,
            writer,
        };
        sql.text(text);
        sql
    }
}

pub(crate) struct Sql {
    dialect: Dialect,
    backend: DbBackend,
    writer: SqlWriterValues,
}

impl Sql {
    pub fn text(&mut self, text: &str) -> &mut Self {
        let _cannot_fail = self.writer.write_str(text);
        self
    }

    /// Quotes the expression's names, and binds its values.
    pub fn expr(&mut self, expr: &Expr) -> &mut Self {
        match self.dialect {
            Dialect::Postgres => PostgresQueryBuilder.prepare_expr(expr, &mut self.writer),
            Dialect::MySql => MysqlQueryBuilder.prepare_expr(expr, &mut self.writer),
            Dialect::Sqlite => SqliteQueryBuilder.prepare_expr(expr, &mut self.writer),
        }
        self
    }

    pub fn value(&mut self, value: impl Into<Value>) -> &mut Self {
        let (value, writer) = (value.into(), &mut self.writer);
        match self.dialect {
            Dialect::Postgres => PostgresQueryBuilder.prepare_value(value, writer),
            Dialect::MySql => MysqlQueryBuilder.prepare_value(value, writer),
            Dialect::Sqlite => SqliteQueryBuilder.prepare_value(value, writer),
        }
        self
    }

    /// Writes each item, with commas between.
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            write(self.text(if index == 0 { "" } else { ", " }), item);
        }
        self
    }

    /// Runs a query that gives one number.
    pub async fn number(self, transaction: &DatabaseTransaction) -> Result<usize, DbErr> {
        let reply = transaction.query_one_raw(self.finish()).await?;
        let number = reply.map(|reply| reply.try_get_by_index::<i64>(0));
        Ok(number.transpose()?.unwrap_or(0) as usize)
    }

    pub fn finish(self) -> Statement {
        let (text, values) = self.writer.into_parts();
        Statement::from_sql_and_values(self.backend, text, values)
    }
}

//! `id-sea-orm` on PostgreSQL, MariaDB and SQLite, or on MySQL if `MYSQL_BINDIR` names it.

#[macro_use]
mod support;

mod bad_days;
mod column_types;
mod failures;
mod graphs;
mod keys;
mod sequences;
mod writing;

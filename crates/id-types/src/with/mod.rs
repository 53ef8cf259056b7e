//! Support for other libraries, one to a file. Each is written once, for `Id` and `HiddenId`.

#[cfg(feature = "async-graphql-7")]
mod async_graphql;
#[cfg(feature = "diesel-2")]
mod diesel;
#[cfg(any(feature = "diesel-2", feature = "tokio-postgres-0_7"))]
mod narrow;
#[cfg(any(feature = "rusqlite", feature = "rusqlite-0_43"))]
mod rusqlite;
#[cfg(any(feature = "schemars-1", feature = "utoipa-5", feature = "utoipa-6"))]
mod schema;
#[cfg(feature = "schemars-1")]
mod schemars;
#[cfg(feature = "sea-orm-2")]
mod sea_orm;
#[cfg(feature = "serde")]
mod serde;
#[cfg(any(feature = "sqlx-0_8", feature = "sqlx-0_9"))]
mod sqlx;
#[cfg(feature = "tokio-postgres-0_7")]
mod tokio_postgres;
#[cfg(feature = "ts-rs-12")]
mod ts_rs;
#[cfg(any(feature = "utoipa-5", feature = "utoipa-6"))]
mod utoipa;

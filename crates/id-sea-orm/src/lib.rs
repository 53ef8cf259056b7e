#![doc = include_str!("../README.md")]

mod arrays;
mod batch;
mod dialect;
mod error;
mod generator;
mod mysql;
mod order;
mod row;
mod sequence;
mod statement;
mod table;
mod work;
mod writer;

pub use batch::Batch;
pub use generator::Generator;

/// The type of an entity's primary key.
type Key<E> = <<E as sea_orm::EntityTrait>::PrimaryKey as sea_orm::PrimaryKeyTrait>::ValueType;

#[cfg(doctest)]
#[doc = include_str!("misuses.md")]
struct Misuses;

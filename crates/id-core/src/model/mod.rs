//! What counters mean, as pure arithmetic: no I/O, no clock and no lock.

mod alteration;
mod definition;
mod definition_text;
mod hilo_formula;
mod integer_type;
mod lease;
mod room;
mod run;
mod scheme;
mod sequence_series;
mod sequence_spec;
mod snowflake_layout;
mod snowflake_layout_text;
pub(crate) mod time_bounds;

pub use self::alteration::Alteration;
pub(crate) use self::definition::{Definition, Doubt, Kind, LongStamp};
pub(crate) use self::definition_text::damaged;
pub(crate) use self::hilo_formula::Formula;
pub use self::integer_type::IntegerType;
pub use self::lease::Lease;
pub(crate) use self::room::Room;
pub(crate) use self::run::Run;
pub use self::scheme::Scheme;
pub(crate) use self::scheme::Sharing;
pub(crate) use self::sequence_series::{Series, Shape};
pub(crate) use self::sequence_spec::Spec;
pub use self::snowflake_layout::{Field, Layout, Parts};

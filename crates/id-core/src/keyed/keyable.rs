//! The generators that a `Keyed` can hold.
#![expect(private_bounds, reason = "no other crate can add one")]

use crate::counter::open::Cached;
use crate::{HiLo, HiLoConfig, IdGenerator, Sequence, SequenceConfig};

/// The generators that a [`Keyed`](crate::Keyed) can hold: [`Sequence`] and [`HiLo`].
pub trait Keyable: Cached + IdGenerator + Clone + 'static {}

impl Keyable for HiLo {}
impl Keyable for Sequence {}

/// The configs that make a [`Keyed`](crate::Keyed). The compiler infers the generator from them.
pub trait KeyedConfig {
    /// The generator that this is a config of.
    type Generator: Keyable<Config = Self>;
}

impl KeyedConfig for HiLoConfig {
    type Generator = HiLo;
}

impl KeyedConfig for SequenceConfig {
    type Generator = Sequence;
}

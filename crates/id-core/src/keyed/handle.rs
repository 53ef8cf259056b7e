//! What `Keyed` needs of a generator.

use std::sync::Arc;

use crate::config::Config;
use crate::{HiLo, HiLoConfig, HiSource, Result, Sequence, SequenceConfig, Stats};

pub(super) type Store = Arc<dyn HiSource>;

/// The generators that a [`Keyed`](crate::Keyed) can hold: [`Sequence`] and [`HiLo`].
pub trait Keyable: Handle {}

/// The configs that make a [`Keyed`](crate::Keyed): [`SequenceConfig`] and [`HiLoConfig`].
pub trait KeyedConfig: Sized {
    /// The generator that this is a config of.
    type Generator: Keyable + Handle<Config = Self>;
}

/// Users cannot name this, so it can change.
pub trait Handle: Clone + Send + Sync + 'static {
    type Config: Clone + Send + Sync;

    fn open_in(store: Store, config: Self::Config) -> impl Future<Output = Result<Self>> + Send;
    fn create_in(store: Store, config: Self::Config) -> impl Future<Output = Result<Self>> + Send;
    fn name_in(config: &Self::Config) -> &str;
    fn creates_if_missing(config: &Self::Config) -> bool;
    fn renamed(config: &Self::Config, name: String) -> Self::Config;
    fn is_held_elsewhere(&self) -> bool;
    fn has_lost_its_counter(&self) -> bool;
    fn figures(&self) -> Stats;
}

macro_rules! keyable {
    ($generator:ident, $config:ident) => {
        impl Keyable for $generator {}

        impl KeyedConfig for $config {
            type Generator = $generator;
        }

        impl Handle for $generator {
            type Config = $config;

            async fn open_in(store: Store, config: $config) -> Result<Self> {
                Self::open(store, config).await
            }

            async fn create_in(store: Store, config: $config) -> Result<Self> {
                Self::create(store, config).await
            }

            fn name_in(config: &$config) -> &str {
                &config.base().name
            }

            fn creates_if_missing(config: &$config) -> bool {
                config.base().create_if_missing
            }

            fn renamed(config: &$config, name: String) -> $config {
                let mut config = config.clone();
                config.base_mut().name = name;
                config
            }

            fn is_held_elsewhere(&self) -> bool {
                self.has_clones()
            }

            #[inline]
            fn has_lost_its_counter(&self) -> bool {
                self.has_vanished()
            }

            fn figures(&self) -> Stats {
                self.stats()
            }
        }
    };
}
keyable!(HiLo, HiLoConfig);
keyable!(Sequence, SequenceConfig);

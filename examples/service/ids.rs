//! The entities, and the generators of their keys and order numbers.

use std::collections::HashMap;

use id_core::{ExternalIds, HiSource, Keyed, Result, Sequence, SequenceConfig};
use id_types::{HiddenId, Prefix};

id_types::entity!(pub Order, "ord");
id_types::entity!(pub Line, "lin");

/// Each entity takes its keys from its table's own sequence, so that plain INSERTs can go on.
const TABLES: &[(&str, &str)] = &[(Order::PREFIX, "orders"), (Line::PREFIX, "lines")];

pub struct Ids {
    /// A generator for each entity, by its prefix.
    pub keys: HashMap<&'static str, ExternalIds>,
    /// An order number for each year and tenant.
    pub numbers: Keyed<Sequence>,
}

impl Ids {
    pub async fn open(store: impl HiSource + Clone + 'static) -> Result<Self> {
        let mut keys = HashMap::new();
        for &(prefix, table) in TABLES {
            keys.insert(
                prefix,
                ExternalIds::column(store.clone(), table, "id").await?,
            );
        }
        let numbers = Keyed::new(store, SequenceConfig::new("no").create_if_missing(true));
        Ok(Self { keys, numbers })
    }

    /// Call it after a transaction has begun, and use the keys only in that one.
    pub async fn draw<T: Prefix>(&self, count: usize) -> Result<Vec<HiddenId<T>>> {
        let numbers = self.keys[T::PREFIX].next_ids(count).await?;
        Ok(numbers.into_iter().map(HiddenId::new).collect())
    }
}

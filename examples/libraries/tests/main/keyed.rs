//! IDs as the keys of a `Keyed`.

use id_core::{MemoryStore, SequenceConfig};
use id_types::{HiddenId, Id};

use crate::{block_on, in_each_deploy};

id_types::entity!(Tenant, "ten");

#[test]
fn a_tenant_has_the_same_counter_in_each_deploy() {
    in_each_deploy(|_| {
        let tenant = HiddenId::<Tenant>::new(7);
        let store = MemoryStore::new();
        let config = SequenceConfig::new("no").create_if_missing(true);
        let numbers = id_core::Keyed::new(store.clone(), config.clone());
        let counter = block_on(numbers.get((2026, tenant))).unwrap();
        assert_eq!(counter.name(), "no/2026/7");
        assert_eq!(block_on(counter.next_value()).unwrap(), 1);

        let blocking = id_sync::Keyed::new(id_sync::Store::new(store).unwrap(), config);
        let counter = blocking.get((2026, Id::from(tenant))).unwrap();
        assert_eq!(counter.next_value().unwrap(), 2);
        assert_eq!(blocking.create(tenant).unwrap().name(), "no/7");
        assert!(blocking.try_get(7).is_some() && blocking.remove(tenant));
    });
}

//! What a user sees when the store forgets. The simulation covers the races.

mod manual;
mod paced;
mod snowflake;

use id_core::admin::{self, State};

use crate::support::ForgetfulStore;

type Loss = fn(&ForgetfulStore);

/// The last one goes back to before the latest write.
const LOSSES: [Loss; 3] = [ForgetfulStore::flush, ForgetfulStore::restart, |store| {
    store.roll_back(store.version() - 1)
}];

async fn state(store: &ForgetfulStore) -> State {
    admin::describe(store.clone(), "ids").await.unwrap().state
}

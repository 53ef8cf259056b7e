//! What a user sees when the store forgets. The simulation covers the races.

mod advice;
mod long_stamps;
mod manual;
mod paced;
mod sequence;
mod snowflake;

use id_core::admin::{self, State};

use crate::support::ForgetfulStore;

type Loss = fn(&ForgetfulStore);

/// The last two go back to before the latest write.
const LOSSES: [Loss; 4] = [
    ForgetfulStore::flush,
    ForgetfulStore::restart,
    |store| store.roll_back(store.version() - 1),
    |store| store.restore(store.version() - 1),
];

async fn state(store: &ForgetfulStore) -> State {
    admin::describe(store.clone(), "ids").await.unwrap().state
}

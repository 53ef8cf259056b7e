//! What a handle has done so far.

/// A snapshot of one handle and its clones. Taking it does not call the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// IDs that can be drawn without the store. For a Snowflake: the most that its lease allows.
    pub held: u64,
    /// Reservations that were granted. For a Snowflake: claims and renewals.
    pub refills: u64,
    /// Calls that had to wait.
    pub waits: u64,
    /// Attempts to reserve that failed.
    pub failures: u64,
    /// IDs that nobody had reserved when the store was last asked. For a Snowflake: the most that
    /// one worker can issue before the layout ends.
    pub headroom: u64,
}

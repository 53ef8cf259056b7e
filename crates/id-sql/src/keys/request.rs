//! What `idctl keys` asks for.

/// Which counters to look at, and what to do about them.
#[derive(Clone, Debug)]
pub struct Request {
    /// Only this schema. `None` is every schema on PostgreSQL, and the URL's database on MySQL.
    pub schema: Option<String>,
    /// Only tables of this name. It also allows a raise past `warn_at`.
    pub table: Option<String>,
    /// The percentage of its values from which a counter is nearing its end.
    pub warn_at: f64,
    /// What to do about a counter that is behind.
    pub raise: Raise,
}

/// What to do about a counter that is behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Raise {
    /// Nothing.
    No,
    /// Say what a raise would do.
    DryRun,
    /// Raise it.
    Yes,
}

//! What `idctl keys` asks for.

/// Which counters to look at, and what to do about them.
#[derive(Clone, Debug)]
pub struct Request {
    /// Only this schema. `None` is every schema on PostgreSQL, and the URL's database on MySQL.
    pub schema: Option<String>,
    /// Only tables of this name. It also allows a raise past `warn_at`.
    pub table: Option<String>,
    /// Only columns of this name.
    pub column: Option<String>,
    /// Only sequences of this name. It vouches for their guessed pairings, and pairs one with `table`.
    pub sequence: Option<String>,
    /// The percentage of its values from which a counter is nearing its end.
    pub warn_at: f64,
    /// What to do about a counter that is behind.
    pub raise: Raise,
}

impl Request {
    pub(super) fn selects(&self, schema: &str, table: &str, column: Option<&str>) -> bool {
        let allows = |wanted: &Option<String>, name| wanted.is_none() || wanted.as_deref() == name;
        allows(&self.schema, Some(schema))
            && allows(&self.table, Some(table))
            && allows(&self.column, column)
    }

    /// The table that may have to be paired with a sequence.
    pub(super) fn table_to_pair(&self) -> Option<&str> {
        self.sequence.as_ref().and(self.table.as_deref())
    }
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

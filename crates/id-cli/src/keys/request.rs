//! What `idctl keys` asks for.

use crate::args::KeysArgs;

impl KeysArgs {
    pub(super) fn selects(&self, schema: &str, table: &str, column: Option<&str>) -> bool {
        let allows = |wanted: &Option<String>, name| wanted.is_none() || wanted.as_deref() == name;
        allows(&self.schema, Some(schema))
            && allows(&self.table, Some(table))
            && allows(&self.column, column)
    }

    /// The table that may have to be paired with a sequence. Naming a sequence also vouches for its
    /// guessed pairings.
    pub(super) fn table_to_pair(&self) -> Option<&str> {
        self.sequence.as_ref().and(self.table.as_deref())
    }
}

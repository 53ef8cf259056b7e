//! The order in which pending rows are written. Pure.

use crate::row::Row;
use crate::table::{Link, Table};

/// Sorts the rows so that parents' tables come first, and otherwise `tables` keep their order.
///
/// The rows of one table stay in the order of their arrival. So do those of tables that refer to
/// each other, since no order of such tables would do.
pub(crate) fn sort(rows: &mut [Row], tables: &[Table]) {
    let needs = needs(rows, tables);
    let mut turns = vec![None; tables.len()];
    for table in 0..tables.len() {
        give_turn(table, &needs, &mut turns);
    }
    rows.sort_by_key(|row| turns[row.table]);
}

/// `needs[a][b]` says that a row of table `a` may need one of table `b`, directly or not.
fn needs(rows: &[Row], tables: &[Table]) -> Vec<Vec<bool>> {
    let links = || tables.iter().flat_map(|table| &table.links);
    let is_used = |link: &Link, child: usize| {
        let places = link.child_columns.iter();
        let places = Vec::from_iter(places.filter_map(|column| tables[child].place_of(column)));
        let refers = |row: &Row| places.iter().all(|&column| row.fills(column));
        rows.iter().any(|row| row.table == child && refers(row))
    };
    let needs_directly = |child: usize, parent: usize| {
        let names = (&tables[child].name, &tables[parent].name);
        // Two entities can share a table.
        names.0 == names.1
            || links().any(|link| (&link.child, &link.parent) == names && is_used(link, child))
    };
    let all = || 0..tables.len();
    let needs_of = |child| Vec::from_iter(all().map(|parent| needs_directly(child, parent)));
    let mut needs = Vec::from_iter(all().map(needs_of));
    for between in all() {
        for child in all() {
            for parent in all() {
                needs[child][parent] |= needs[child][between] && needs[between][parent];
            }
        }
    }
    needs
}

/// Gives turns to the tables that `table` needs, and then one to it and to those in a cycle with it.
fn give_turn(table: usize, needs: &[Vec<bool>], turns: &mut [Option<usize>]) {
    if turns[table].is_some() {
        return;
    }
    let needed = (0..needs.len()).filter(|&other| needs[table][other]);
    let (cycle, parents): (Vec<_>, Vec<_>) = needed.partition(|&other| needs[other][table]);
    for parent in parents {
        give_turn(parent, needs, turns);
    }
    let turn = turns.iter().flatten().count();
    for member in cycle {
        turns[member] = Some(turn);
    }
}

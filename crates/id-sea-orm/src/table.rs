//! What a batch needs to know of an entity, without its type. Pure.

use std::any::TypeId;

use sea_orm::sea_query::{DynIden, IntoIden, TableRef};
use sea_orm::{EntityTrait, Iterable, PrimaryKeyToColumn, RelationTrait};

use crate::dialect::Dialect;

pub(crate) struct Table {
    pub entity: TypeId,
    /// Quoted, with its schema if the entity names one.
    pub name: String,
    pub columns: Vec<DynIden>,
    /// The places of the primary key's columns in `columns`.
    pub key: Vec<usize>,
    pub links: Vec<Link>,
}

/// A foreign key, which either of its ends may declare.
pub(crate) struct Link {
    pub child: String,
    pub child_columns: Vec<DynIden>,
    pub parent: String,
}

impl Table {
    pub fn of<E: EntityTrait>(dialect: Dialect) -> Self {
        let name = |table: &TableRef| dialect.table_name(table);
        let link = |relation: E::Relation| {
            let mut relation = relation.def();
            if relation.is_owner {
                relation = relation.rev();
            }
            Link {
                child: name(&relation.from_tbl),
                child_columns: relation.from_col.into_iter().collect(),
                parent: name(&relation.to_tbl),
            }
        };
        let mut table = Self {
            entity: TypeId::of::<E>(),
            name: name(&E::default().table_ref()),
            columns: E::Column::iter().map(IntoIden::into_iden).collect(),
            key: Vec::new(),
            links: E::Relation::iter().map(link).collect(),
        };
        let key = E::PrimaryKey::iter().map(|part| part.into_column().into_iden());
        table.key = key.filter_map(|column| table.place_of(&column)).collect();
        table
    }

    pub fn place_of(&self, column: &DynIden) -> Option<usize> {
        self.columns.iter().position(|other| other == column)
    }

    /// The column of a key that has only one.
    pub fn key_column(&self) -> &DynIden {
        &self.columns[self.key[0]]
    }
}

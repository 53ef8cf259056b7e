//! A wrapper that leaves out a method with a default would still compile, and would hide a store's
//! own `reserve` or its audit.

use std::sync::Arc;

use id_core::store::{
    Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Revision, Swap, async_trait,
};
use id_core::testing::FaultyStore;
use id_core::{Durability, Error, ErrorKind, ExternalSource, HiSource, Result};
use id_sync::{BlockingHiSource, Store};

/// Fails each call with the method's name.
struct Echo;

fn echo<T>(method: &str) -> Result<T> {
    Err(Error::new(ErrorKind::Refused, method))
}

macro_rules! methods {
    ($(#[$attribute:meta])? $source:ident $(, $async:ident)? { $($more:item)* }) => {
        $(#[$attribute])?
        impl $source for Echo {
            $($async)? fn get(&self, _: Get) -> Result<Reply<Option<Record>>> {
                echo("get")
            }
            $($async)? fn swap(&self, _: Swap) -> Result<Reply<bool>> {
                echo("swap")
            }
            $($async)? fn list(&self, _: List) -> Result<Page> {
                echo("list")
            }
            fn durability(&self) -> Durability {
                Durability::Guarded
            }
            $($async)? fn reserve(&self, _: Reserve) -> Result<Reply<Reserved>> {
                echo("reserve")
            }
            $($async)? fn audit(&self) -> Result<Vec<Finding>> {
                echo("audit")
            }
            $($async)? fn check_creation(&self) -> Result<()> {
                echo("check_creation")
            }
            $($more)*
        }
    };
}
methods!(
    #[async_trait]
    HiSource,
    async {
        fn column_source(&self, _: &str, _: &str) -> Result<Arc<dyn ExternalSource>> {
            echo("column_source")
        }
    }
);
methods!(BlockingHiSource {});

const METHODS: [&str; 8] = [
    "get",
    "swap",
    "list",
    "durability",
    "reserve",
    "audit",
    "check_creation",
    "column_source",
];

#[tokio::test]
async fn every_wrapper_forwards_every_method() {
    let wrappers: [&dyn HiSource; 5] = [
        &Arc::new(Echo),
        &Box::new(Echo),
        &FaultyStore::new(Echo, 0),
        &Store::new(Echo).unwrap(),
        &Store::from_blocking(Echo).unwrap(),
    ];
    // A blocking store has no such method.
    for store in &wrappers[..4] {
        let error = store.column_source("a", "b").err().unwrap();
        assert_eq!(error.problem(), "column_source");
    }
    let revision = Revision::new(1);
    for (index, store) in wrappers.into_iter().enumerate() {
        let errors = [
            store.get(Get::new("a")).await.unwrap_err(),
            store.swap(Swap::delete("a", revision)).await.unwrap_err(),
            store.list(List::new("", None)).await.unwrap_err(),
            store
                .reserve(Reserve::new("a", revision, 1, 1))
                .await
                .unwrap_err(),
            store.audit().await.unwrap_err(),
            store.check_creation().await.unwrap_err(),
        ];
        let reached = errors.iter().map(Error::problem);
        let expected = METHODS
            .into_iter()
            .filter(|&it| it != "durability" && it != "column_source");
        assert!(reached.eq(expected), "wrapper {index}: {errors:?}");
        assert_eq!(store.durability(), Durability::Guarded, "wrapper {index}");
    }
}

#[test]
fn those_are_all_the_methods() {
    let source = include_str!("../../../crates/id-core/src/store/mod.rs");
    let (_, from_trait) = source.split_once("pub trait HiSource").unwrap();
    let (body, _) = from_trait.split_once("\n}").unwrap();
    let declared = body.split(" fn ").skip(1);
    let names = declared.map(|it| it.split_once('(').unwrap().0);
    assert_eq!(Vec::from_iter(names), METHODS);
}

//! Runs the Rust code of the README and the manual as doctests. Code that needs a server is marked
//! `ignore`, and `tests/snippets.rs` checks that a test or an example has it.
#![cfg_attr(doctest, doc = include_str!("../README.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/generators.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/adopting.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/many-counters.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/typed-ids.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/service.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/testing.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/own-store.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/moving-from-an-upsert.md"))]

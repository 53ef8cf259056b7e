//! Runs the Rust code of the README and the manual as doctests.
#![cfg_attr(doctest, doc = include_str!("../README.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/generators.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/adopting.md"))]
#![cfg_attr(doctest, doc = include_str!("../docs/own-store.md"))]

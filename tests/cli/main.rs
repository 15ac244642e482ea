//! The program as users run it.

mod bench;
mod dual;
#[path = "../support/dual.rs"]
mod dual_table;
mod grade;
#[path = "../support/heaps.rs"]
mod heaps;
mod help;
mod precision;
mod pulsars;
mod purity;
mod recordings;
mod refusals;
mod shards;
mod sky;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod verify;

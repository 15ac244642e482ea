//! The program as users run it.

mod bench;
mod grade;
#[path = "../support/heaps.rs"]
mod heaps;
mod pulsars;
mod purity;
mod recordings;
mod refusals;
mod sky;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod verify;

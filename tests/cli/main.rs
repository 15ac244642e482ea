//! The program as users run it.

mod bench;
mod grade;
mod purity;
mod refusals;
mod sky;
#[path = "../support/mod.rs"]
mod support;
mod verify;

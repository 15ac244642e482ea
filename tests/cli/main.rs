//! The program as users run it.

mod advice;
mod bench;
mod compare;
mod conventions;
mod dual;
#[path = "../support/dual.rs"]
mod dual_table;
mod families;
mod flags;
mod grade;
#[path = "../support/heaps.rs"]
mod heaps;
mod help;
mod inputs;
mod outputs;
mod overrides;
mod precision;
mod pulsars;
mod purity;
mod recordings;
mod refusals;
mod report;
mod seams;
mod shards;
mod ska;
mod sky;
mod streams;
mod structure;
#[path = "../support/mod.rs"]
mod support;
mod team;
mod verify;

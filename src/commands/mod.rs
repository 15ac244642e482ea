//! A file for each command. Each `run` says whether its checks passed.

pub mod bench;
pub mod channelize;
pub mod compare;
pub mod convert;
pub mod design;
pub mod examples;
mod files;
mod flags;
pub mod generate;
pub mod grade;
pub mod info;
pub mod invert;
pub mod merge;
pub mod precision;
pub mod purity;
mod results;
mod split;
mod terminal;
pub mod tune;
pub mod verify;

//! A file for each command, whose `run` says whether its checks passed. No command uses another's file.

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
pub mod notes;
pub mod precision;
pub mod purity;
mod results;
pub mod settings;
mod split;
mod terminal;
pub mod tune;
pub mod verify;

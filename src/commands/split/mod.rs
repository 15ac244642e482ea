//! Splits a command's work over a Slurm array or over MPI ranks.

mod link;
pub mod parts;
pub mod ranks;
pub mod role;
pub mod study;

//! Splits a command's work over a Slurm array or over MPI ranks.

mod link;
pub mod parts;
pub mod ranks;
pub mod task;

use anyhow::Result;
use clap::Args;
use ipfb::{Options, signal::Shard};

use self::ranks::Ranks;
use super::flags::{Engine, Hardware};

pub const SPLIT: &str = "Many machines";

#[derive(Args)]
pub struct Split {
    /// Do only part I of N, for `ipfb merge`; I runs from 0 to N-1, or from 1 to N
    #[arg(long, value_name = "I/N", help_heading = SPLIT)]
    shard: Option<Shard>,
    /// Under mpirun or srun, do the whole job in this process
    #[arg(long, help_heading = SPLIT)]
    no_mpi: bool,
}

/// This process's share of the work.
pub enum Role {
    Whole,
    Shard(Shard),
    Rank(Ranks),
}

impl Role {
    /// How `engines` run here. A rank has its own device, and must not open another's.
    pub fn options(&self, hardware: &Hardware, engines: &[Engine]) -> Options {
        if let Self::Rank(ranks) = self { ranks.options(hardware, engines) } else { hardware.options() }
    }
}

impl Split {
    pub fn role(&self) -> Result<Role> {
        Ok(match self.shard {
            Some(shard) => Role::Shard(shard),
            None if !self.no_mpi && ranks::launched() > 1 => Role::Rank(Ranks::join()?),
            None => Role::Whole,
        })
    }

    /// The role for a dry run, which talks to no other rank.
    pub fn planned_role(&self) -> Role {
        self.shard.map_or(Role::Whole, Role::Shard)
    }
}

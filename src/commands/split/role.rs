//! Which share of a command's work this process does.

use anyhow::Result;
use clap::Args;
use ipfb::{Options, signal::Shard};

use super::ranks::{self, Ranks};
use crate::commands::flags::{Engine, Hardware};

#[derive(Args)]
#[command(next_help_heading = "Many machines")]
pub struct Split {
    /// Do only part I of N, for `ipfb merge`; I runs from 0 to N-1, or from 1 to N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Under mpirun or srun, do the whole job in this process
    #[arg(long)]
    no_mpi: bool,
}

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
    /// Whether the work is a shard's or a launcher's, even if that has started only one rank.
    pub fn is_shared(&self) -> bool {
        self.shard.is_some() || (!self.no_mpi && ranks::launched().is_some())
    }

    /// A dry run talks to no other rank.
    pub fn role(&self, is_dry_run: bool) -> Result<Role> {
        Ok(match self.shard {
            Some(shard) => Role::Shard(shard),
            None if self.no_mpi || is_dry_run => Role::Whole,
            None if ranks::launched() > Some(1) => Role::Rank(Ranks::join()?),
            None => ranks::check_not_plain_task().map(|()| Role::Whole)?,
        })
    }
}

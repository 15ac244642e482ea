//! The processes that an MPI launcher started together. Rank 0 leads: it merges, writes and reports.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use ipfb::{engine::Options, signal::Shard};
use serde::{Serialize, de::DeserializeOwned};

use super::{link, parts::encode};
use crate::commands::flags::{Engine, Hardware};

fn first_set(variables: &[&str]) -> Option<usize> {
    variables.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}

/// How many processes the launcher started: Open MPI's, MPICH's and Intel's, or Slurm's with PMIx.
pub fn launched() -> Option<usize> {
    let with_pmix = || first_set(&["PMIX_RANK"]).and(first_set(&["SLURM_STEP_NUM_TASKS"]));
    first_set(&["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"]).or_else(with_pmix)
}

/// Refuses to be one of several tasks that `srun` started without MPI, since each would do the whole job.
pub fn check_not_plain_task() -> Result<()> {
    // A batch script has SLURM_NTASKS too, but only the tasks of a step have this.
    let Some(tasks @ 2..) = first_set(&["SLURM_STEP_NUM_TASKS"]).filter(|_| launched().is_none()) else {
        return Ok(());
    };
    let task = first_set(&["SLURM_PROCID"]).unwrap_or(0);
    bail!(
        "srun started {tasks} tasks without MPI, so every task would do the whole job: give each its part by \
         $SLURM_PROCID, here --shard {task}/{tasks}, and merge their outputs; or give --no-mpi for separate jobs"
    )
}

/// A rank's machine, and the cores that it may use.
type Seat = (String, Vec<usize>);

pub struct Ranks {
    link: Box<dyn link::Link>,
    pub shard: Shard,
    seats: Vec<Seat>,
}

impl Ranks {
    pub fn join() -> Result<Self> {
        let link = link::open()?;
        let [rank, size] = link.place();
        let started = launched().unwrap_or(1);
        ensure!(
            size as usize == started,
            "{started} ranks were started, and MPI sees {size}: use the launcher of the MPI that ipfb was built with"
        );
        let shard = Shard::new(rank, size).context("there are too many ranks")?;
        let mut ranks = Self { link, shard, seats: Vec::new() };
        let allowed = rustix::thread::sched_getaffinity(None)?;
        let cores = (0..rustix::thread::CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        ranks.seats = ranks.broadcast(ranks.gather((host, cores))?)?;
        Ok(ranks)
    }

    pub fn is_leader(&self) -> bool {
        self.shard.index() == 0
    }

    pub fn options(&self, hardware: &Hardware, engines: &[Engine]) -> Options {
        let devices = engines.iter().map(|engine| engine.devices()).max().unwrap_or(1);
        let (device, sharers) = share_of_machine(&self.seats, self.shard.index(), devices);
        let options = hardware.options();
        let threads = options.threads.or(NonZeroUsize::new((options.thread_count() / sharers).max(1)));
        Options { threads, device: hardware.device.unwrap_or(device), ..options }
    }

    /// Gives the leader every rank's value, in their order.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Option<Vec<T>>> {
        if !self.is_leader() {
            self.link.send(0, &encode(&own)?);
            return Ok(None);
        }
        let others =
            (1..self.shard.count()).map(|rank| Ok(ciborium::from_reader(&self.link.receive(rank)[..])?));
        [Ok(own)].into_iter().chain(others).collect::<Result<_>>().map(Some)
    }

    /// Gives every rank the leader's value.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, leaders: Option<T>) -> Result<T> {
        let Some(value) = leaders else { return Ok(ciborium::from_reader(&self.link.receive(0)[..])?) };
        let bytes = encode(&value)?;
        (1..self.shard.count()).for_each(|rank| self.link.send(rank, &bytes));
        Ok(value)
    }

    /// Fails on the leader unless every rank has the same job.
    pub fn agree<T: Serialize + DeserializeOwned + PartialEq>(&self, job: T) -> Result<()> {
        let jobs = self.gather(job)?.unwrap_or_default();
        let Some(rank) = jobs.iter().position(|job| *job != jobs[0]) else { return Ok(()) };
        let remedy = "give all the same, or --no-mpi for separate jobs";
        bail!("rank {rank} has other settings or files than rank 0: {remedy}")
    }

    /// As [`Self::gather`], for the last time.
    pub fn finish<T: Serialize + DeserializeOwned>(self, own: T) -> Result<Option<Vec<T>>> {
        let all = self.gather(own)?;
        self.link.close();
        Ok(all)
    }
}

/// The device that a rank takes of its machine's, and how many ranks have the same cores as it.
fn share_of_machine(seats: &[Seat], rank: usize, devices: usize) -> (usize, usize) {
    let earlier_here = seats[..rank].iter().filter(|(host, _)| *host == seats[rank].0).count();
    (earlier_here % devices.max(1), seats.iter().filter(|seat| **seat == seats[rank]).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_on_one_machine_take_its_devices_in_turn_and_share_only_common_cores() {
        let seat = |host: &str, cores: &[usize]| (host.to_owned(), cores.to_vec());
        let seats =
            [seat("a", &[0, 1]), seat("b", &[0]), seat("a", &[0, 1]), seat("b", &[1]), seat("a", &[0, 1])];
        let shares: Vec<_> = (0..5).map(|rank| share_of_machine(&seats, rank, 2)).collect();
        assert_eq!(shares, [(0, 3), (0, 1), (1, 3), (1, 1), (0, 3)]);
        assert_eq!(share_of_machine(&seats, 2, 0).0, 0);
    }
}

//! Bytes between ranks: all that ipfb asks of MPI.

use anyhow::Result;

/// A rank that fails exits without closing its link, which is what makes the launcher stop the others.
pub trait Link {
    /// This rank, and how many there are.
    fn place(&self) -> [u32; 2];
    fn send(&self, rank: usize, bytes: &[u8]);
    fn receive(&self, rank: usize) -> Vec<u8>;
    fn close(self: Box<Self>);
}

#[cfg(not(feature = "mpi"))]
pub fn open() -> Result<Box<dyn Link>> {
    anyhow::bail!(
        "this ipfb was built without MPI, so every rank would do the whole job: install it with `--features mpi`, or \
         give --shard I/N or --no-mpi"
    )
}

#[cfg(feature = "mpi")]
pub fn open() -> Result<Box<dyn Link>> {
    use std::mem::ManuallyDrop;

    use anyhow::Context;
    use mpi::{Threading, environment::Universe, traits::*};

    struct World(ManuallyDrop<Universe>);

    impl Link for World {
        fn place(&self) -> [u32; 2] {
            [self.0.world().rank(), self.0.world().size()].map(i32::cast_unsigned)
        }

        fn send(&self, rank: usize, bytes: &[u8]) {
            self.0.world().process_at_rank(rank as i32).send(bytes);
        }

        fn receive(&self, rank: usize) -> Vec<u8> {
            self.0.world().process_at_rank(rank as i32).receive_vec().0
        }

        fn close(self: Box<Self>) {
            drop(ManuallyDrop::into_inner(self.0));
        }
    }

    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).context("MPI cannot start")?;
    Ok(Box::new(World(ManuallyDrop::new(universe))))
}

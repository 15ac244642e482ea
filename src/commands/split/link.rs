//! Bytes between ranks: all that ipfb asks of MPI.

#[cfg(feature = "mpi")]
pub use self::with_mpi::Link;
#[cfg(not(feature = "mpi"))]
pub use self::without_mpi::Link;

#[cfg(feature = "mpi")]
mod with_mpi {
    use std::mem::ManuallyDrop;

    use anyhow::{Context, Result};
    use mpi::{Threading, environment::Universe, traits::*};

    /// A rank that fails exits without closing this, which is what makes the launcher stop the others.
    pub struct Link(ManuallyDrop<Universe>);

    impl Link {
        pub fn open() -> Result<Self> {
            let (universe, _) =
                mpi::initialize_with_threading(Threading::Funneled).context("MPI cannot start")?;
            Ok(Self(ManuallyDrop::new(universe)))
        }

        /// This rank, and how many there are.
        pub fn place(&self) -> [u32; 2] {
            [self.0.world().rank(), self.0.world().size()].map(i32::cast_unsigned)
        }

        pub fn send(&self, rank: usize, bytes: &[u8]) {
            self.0.world().process_at_rank(rank as i32).send(bytes);
        }

        pub fn receive(&self, rank: usize) -> Vec<u8> {
            self.0.world().process_at_rank(rank as i32).receive_vec().0
        }

        pub fn close(self) {
            drop(ManuallyDrop::into_inner(self.0));
        }
    }
}

#[cfg(not(feature = "mpi"))]
mod without_mpi {
    use anyhow::{Result, bail};

    pub enum Link {}

    impl Link {
        pub fn open() -> Result<Self> {
            bail!(
                "this ipfb was built without MPI, so every rank would do the whole job: install it with `--features \
                 mpi`, or give --shard I/N or --no-mpi"
            )
        }

        pub fn place(&self) -> [u32; 2] {
            match *self {}
        }

        pub fn send(&self, _: usize, _: &[u8]) {
            match *self {}
        }

        pub fn receive(&self, _: usize) -> Vec<u8> {
            match *self {}
        }

        pub fn close(self) {
            match self {}
        }
    }
}

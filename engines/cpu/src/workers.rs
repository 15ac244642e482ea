use std::sync::{Mutex, MutexGuard, PoisonError};

use ipfb_engine::{EngineError, Options};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

/// More threads than any processor has; past it, starting them only wastes memory.
const MAX_THREADS: usize = 1024;

/// An engine's threads, each with scratch memory of its own.
pub struct Workers<T> {
    /// A single worker is the calling thread, which saves a hand-over for every batch.
    pool: Option<ThreadPool>,
    scratch: Vec<Mutex<T>>,
}

impl<T: Send> Workers<T> {
    pub fn new(options: &Options, scratch: impl Fn() -> Result<T, EngineError>) -> Result<Self, EngineError> {
        let threads = options.thread_count();
        if threads > MAX_THREADS {
            let message = format!("{threads} threads are too many: use at most {MAX_THREADS}");
            return Err(EngineError::Unsupported(message));
        }
        let pool = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads).build()).transpose();
        let pool =
            pool.map_err(|error| EngineError::Failed(format!("cannot start {threads} threads: {error}")))?;
        let scratch = (0..threads).map(|_| scratch().map(Mutex::new)).collect::<Result<_, _>>()?;
        Ok(Self { pool, scratch })
    }

    fn lock(&self, worker: usize) -> MutexGuard<'_, T> {
        self.scratch[worker].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `task(scratch, index)` once for each index below `count`. A thread mostly gets runs of indices.
    pub fn for_each(&self, count: usize, task: impl Fn(&mut T, usize) + Sync) {
        match &self.pool {
            Some(pool) if count > 1 => pool.install(|| {
                let run = |index| task(&mut self.lock(pool.current_thread_index().unwrap_or(0)), index);
                (0..count).into_par_iter().for_each(run);
            }),
            _ => self.in_turn(count, task),
        }
    }

    /// As [`Self::for_each`], on the calling thread alone.
    pub fn in_turn(&self, count: usize, mut task: impl FnMut(&mut T, usize)) {
        let mut scratch = self.lock(0);
        (0..count).for_each(|index| task(&mut scratch, index));
    }

    /// Runs `task(scratch, index, chunk)` for each chunk of `values`.
    pub fn for_each_chunk<V: Send>(
        &self,
        values: &mut [V],
        size: usize,
        task: impl Fn(&mut T, usize, &mut [V]) + Sync,
    ) {
        match &self.pool {
            Some(pool) if values.len() > size => pool.install(|| {
                let scratch = || self.lock(pool.current_thread_index().unwrap_or(0));
                let chunks = values.par_chunks_mut(size).enumerate();
                chunks.for_each(|(index, chunk)| task(&mut scratch(), index, chunk));
            }),
            _ => {
                let mut scratch = self.lock(0);
                let chunks = values.chunks_mut(size).enumerate();
                chunks.for_each(|(index, chunk)| task(&mut scratch, index, chunk));
            }
        }
    }

    /// Every worker's scratch.
    pub fn scratch(&mut self) -> impl Iterator<Item = &mut T> {
        self.scratch.iter_mut().map(|scratch| scratch.get_mut().unwrap_or_else(PoisonError::into_inner))
    }
}

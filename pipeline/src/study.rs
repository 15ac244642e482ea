//! Measurements that can be made on many machines, and judged on one.

use ipfb_signal::Shard;
use serde::{Serialize, de::DeserializeOwned};

use crate::Result;

/// Independent trials, and a conclusion from all of them. Its findings are the same however the trials are shared out.
pub trait Study {
    /// What is tried.
    type Trial;
    /// What one trial gives.
    type Measurement: Serialize + DeserializeOwned;
    /// What they all give.
    type Findings;

    /// Every trial that depends on no other, in an order that does not change from one process to the next.
    fn trials(&self) -> Vec<Self::Trial>;

    /// Makes some of them, and gives a measurement for each.
    fn measure(&mut self, trials: &[Self::Trial]) -> Result<Vec<Self::Measurement>>;

    /// Judges a measurement of every trial, and makes any more that those call for.
    fn conclude(&mut self, measurements: Vec<Self::Measurement>) -> Result<Self::Findings>;

    /// Makes one part of the trials.
    fn share(&mut self, shard: Shard) -> Result<Vec<Self::Measurement>> {
        self.measure(&shard.deal(self.trials()))
    }

    /// Concludes from what [`Self::share`] gave for every part, in their order.
    fn merge(&mut self, shares: Vec<Vec<Self::Measurement>>) -> Result<Self::Findings> {
        let mut shares: Vec<_> = shares.into_iter().map(Vec::into_iter).collect();
        let in_turn = (0..shares.len()).cycle().map_while(|part| shares[part].next());
        self.conclude(in_turn.collect())
    }

    /// Does the whole study here.
    fn run(&mut self) -> Result<Self::Findings> {
        let all = self.share(Shard::WHOLE)?;
        self.conclude(all)
    }
}

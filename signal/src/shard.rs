use std::{fmt, ops::Range, str::FromStr};

use serde::{Deserialize, Serialize};

/// One of several equal parts of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// More parts than the largest Slurm array has tasks.
    pub const MAX_COUNT: u32 = 1 << 22;

    /// The whole job as one part.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Part `index` of `count`. Part `count` is part 0, so that jobs numbered from 0 or from 1 both make every part.
    pub fn new(index: u32, count: u32) -> Option<Self> {
        let is_valid = (1..=Self::MAX_COUNT).contains(&count) && index <= count;
        is_valid.then(|| Self { index: index % count, count })
    }

    /// The part's number, from 0.
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// How many parts there are.
    pub fn count(self) -> usize {
        self.count as usize
    }

    /// Every part of the same job, in order.
    pub fn all(self) -> impl Iterator<Item = Self> {
        (0..self.count).map(move |index| Self { index, ..self })
    }

    /// The unbroken range that this part takes of `length` things.
    pub fn range(self, length: u64) -> Range<u64> {
        let edge = |index: u32| (u128::from(length) * u128::from(index) / u128::from(self.count)) as u64;
        edge(self.index)..edge(self.index + 1)
    }

    /// This part's share of `jobs`, dealt in turn so that costly neighbours go to different parts.
    pub fn deal<J>(self, jobs: impl IntoIterator<Item = J>) -> Vec<J> {
        jobs.into_iter().skip(self.index()).step_by(self.count()).collect()
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |word: &str| word.trim().parse().ok();
        let shard = text.split_once('/').and_then(|(index, count)| Self::new(number(index)?, number(count)?));
        shard.ok_or_else(|| {
            format!("{text:?} names no part: give I/N, such as 0/4, with I from 0 to N-1 or from 1 to N")
        })
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_hold_everything_once() {
        for (count, length) in [(1, 5), (3, 10), (4, 3), (7, 0)] {
            let all = || Shard::new(0, count).unwrap().all();
            assert!(all().flat_map(|shard| shard.range(length)).eq(0..length));
            let mut dealt: Vec<u64> = all().flat_map(|shard| shard.deal(0..length)).collect();
            dealt.sort();
            assert!(dealt.into_iter().eq(0..length));
        }
    }

    #[test]
    fn arrays_may_count_from_one() {
        assert_eq!("4/4".parse::<Shard>(), "0/4".parse());
        assert!(["5/4", "0/0", "-1/4", "1", "/4"].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}

//! The choices of tile that change how fast the fused kernels run.

use std::ops::RangeInclusive;

use super::{DeviceLimits, tile::MAX_PRIME};

/// Preferences for the tiles of one kind of kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileTuning {
    /// Adjacent columns in a tile, a power of two. More make longer runs in memory, and a larger tile.
    pub columns: usize,
    /// Columns are given up to keep a tile within this, so that several share a multiprocessor.
    pub bytes: usize,
    /// The largest composite radix. A larger one needs fewer passes and more registers.
    pub radix: usize,
    /// The most threads in a tile.
    pub threads: usize,
    /// Registers that a thread may use, if its radices need no more.
    pub registers: usize,
    /// 1 if samples are read past the L1 cache, which is then left to the tables, or else 0.
    pub bypass_l1: usize,
}

/// The choices that change the fused engine's speed and not its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    /// For the FFT across channels.
    pub across: TileTuning,
    /// For each half of an FFT across more channels than fit one tile.
    pub split: TileTuning,
    /// The two halves take turns on this many bytes, so that the second can find them in the L2 cache.
    pub split_bytes: usize,
    /// For the FFTs along time.
    pub along: TileTuning,
    /// The largest radix in which the forward and inverse FFTs meet.
    pub inner_radix: usize,
    /// Adjacent tiles that go through a block together.
    pub neighbours: usize,
    /// Input values in a batch. The host holds four batches of a file, which must stay within its usual limit.
    pub batch_samples: usize,
}

impl Tuning {
    /// Sized for an H100's registers and shared memory.
    pub const DEFAULT: Self = Self {
        across: TileTuning {
            columns: 8,
            bytes: 140 << 10,
            radix: 16,
            threads: 512,
            registers: 64,
            bypass_l1: 0,
        },
        split: TileTuning {
            columns: 8,
            bytes: 70 << 10,
            radix: 16,
            threads: 256,
            registers: 64,
            bypass_l1: 0,
        },
        split_bytes: 16 << 20,
        along: TileTuning {
            columns: 8,
            bytes: 74 << 10,
            radix: 16,
            threads: 256,
            registers: 80,
            bypass_l1: 0,
        },
        inner_radix: 16,
        neighbours: 32,
        batch_samples: 1 << 25,
    };

    /// The changes that `ipfb tune` tries, one kernel after another.
    pub const ROUNDS: &[&[&str]] = &[
        &[
            "across.radix=32",
            "across.columns=16",
            "across.bytes=75776,across.threads=256",
            "across.threads=1024",
            "split_bytes=8388608",
            "split_bytes=25165824",
            "split_bytes=1073741824",
        ],
        &[
            "along.radix=32",
            "along.radix=32,inner_radix=32,along.registers=128",
            "along.bytes=143360,along.threads=512",
            "along.columns=4",
        ],
        &["neighbours=1", "neighbours=64", "along.bypass_l1=1"],
    ];

    /// This tuning with the changes of a variant, such as `along.columns=4,inner_radix=32`.
    pub fn with(mut self, variant: &str) -> Result<Self, String> {
        for change in variant.split(',').filter(|change| !change.is_empty()) {
            let (name, text) = change.split_once('=').unwrap_or((change, ""));
            let mut settings = self.settings();
            let names = Vec::from_iter(settings.iter().map(|(name, ..)| name.as_str())).join(", ");
            let Some((_, value, range)) = settings.iter_mut().find(|(known, ..)| known == name) else {
                return Err(format!("a variant has no setting '{name}': use {names}"));
            };
            let (least, most) = (range.start(), range.end());
            let given = text.parse().ok().filter(|given| range.contains(given));
            **value =
                given.ok_or(format!("{name} is '{text}': give a whole number from {least} to {most}"))?;
        }
        Ok(self)
    }

    /// What a variant can change, with the values that make a tile.
    fn settings(&mut self) -> Vec<(String, &mut usize, RangeInclusive<usize>)> {
        let mut settings = vec![
            ("split_bytes".into(), &mut self.split_bytes, 1..=usize::MAX),
            ("inner_radix".into(), &mut self.inner_radix, 1..=MAX_PRIME),
            ("neighbours".into(), &mut self.neighbours, 1..=1 << 16),
        ];
        for (kernel, tile) in
            [("across", &mut self.across), ("split", &mut self.split), ("along", &mut self.along)]
        {
            settings.extend([
                (format!("{kernel}.columns"), &mut tile.columns, 1..=32),
                (format!("{kernel}.bytes"), &mut tile.bytes, 1..=1 << 20),
                (format!("{kernel}.radix"), &mut tile.radix, 2..=64),
                (format!("{kernel}.threads"), &mut tile.threads, 32..=DeviceLimits::BLOCK_THREADS),
                (format!("{kernel}.registers"), &mut tile.registers, 32..=232),
                (format!("{kernel}.bypass_l1"), &mut tile.bypass_l1, 0..=1),
            ]);
        }
        settings
    }
}

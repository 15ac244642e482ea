//! The workloads of the SKA PST team's PI3 report.

use ipfb_plan::{Geometry, Inversion, OverlapSave, SettingsError};
use ipfb_signal::{Oversampling, SampleFormat};
use serde::{Deserialize, Serialize};

/// A shape whose rates were published. Each has two polarisations, at 4/3 with an overlap of 128.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublishedShape {
    /// The channels in each spectrum.
    #[serde(skip)]
    pub channels: usize,
    /// The channels that those are joined into.
    #[serde(skip)]
    pub output_channels: usize,
    /// N: the spectra in a block.
    #[serde(skip)]
    pub fft_length: usize,
    /// The published CUDA engine's nominal Gb/s, on its own hardware.
    pub cuda_gbps: f64,
    /// The published C++ engine's.
    pub cpp_gbps: f64,
}

const fn shape(sizes: [usize; 3], cuda_gbps: f64, cpp_gbps: f64) -> PublishedShape {
    let [channels, output_channels, fft_length] = sizes;
    PublishedShape { channels, output_channels, fft_length, cuda_gbps, cpp_gbps }
}

/// The twelve published shapes.
pub const PUBLISHED: [PublishedShape; 12] = [
    shape([8192, 1, 1024], 216.677, 1.479),
    shape([8192, 16, 1024], 256.012, 2.455),
    shape([8192, 256, 1024], 259.28, 3.258),
    shape([8192, 1, 2048], 214.72, 1.442),
    shape([8192, 16, 2048], 246.469, 2.392),
    shape([8192, 256, 2048], 260.113, 3.1),
    shape([32768, 1, 1024], 211.991, 1.391),
    shape([32768, 16, 1024], 240.285, 2.31),
    shape([32768, 256, 1024], 261.314, 2.868),
    shape([32768, 1, 2048], 207.609, 1.194),
    shape([32768, 16, 2048], 237.12, 1.994),
    shape([32768, 256, 2048], 260.889, 2.651),
];

impl PublishedShape {
    /// The inversion of this shape.
    pub fn inversion(&self) -> Inversion {
        Inversion::bare(Geometry {
            channels: self.channels / self.output_channels,
            groups: self.output_channels,
            polarisations: 2,
            oversampling: Oversampling::LOW,
            fft_length: self.fft_length,
            overlap: 128,
        })
    }
}

/// A band that the pulsar benchmark engine must keep up with. Each has two polarisations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    /// `Low`, or SKA-Mid's number for it.
    pub name: &'static str,
    /// Its lowest frequency in MHz.
    pub lowest: f64,
    /// Its width in MHz.
    pub megahertz: f64,
    /// The fine channels that it arrives in.
    pub channels: usize,
    /// 4/3 for SKA-Low and 8/7 for SKA-Mid.
    pub oversampling: Oversampling,
    /// Bits in each part of a sample.
    pub bits: usize,
}

const fn mid(name: &'static str, [lowest, megahertz]: [f64; 2], channels: usize, bits: usize) -> Band {
    Band { name, lowest, megahertz, channels, oversampling: Oversampling::MID, bits }
}

/// The SKA's bands.
pub const BANDS: [Band; 7] = [
    Band {
        name: "Low",
        lowest: 50.0,
        megahertz: 300.0,
        channels: 81_000,
        oversampling: Oversampling::LOW,
        bits: 16,
    },
    mid("1", [350.0, 700.0], 13_021, 16),
    mid("2", [950.0, 810.0], 15_067, 16),
    mid("3", [1650.0, 1400.0], 26_042, 12),
    mid("4", [2800.0, 2380.0], 44_271, 8),
    mid("5a", [4600.0, 2500.0], 46_503, 8),
    mid("5b", [8300.0, 2500.0], 46_503, 8),
];

impl Band {
    /// Its inversion, with the telescope's preset block. SKA-Mid's last group is filled up with spare channels.
    pub fn inversion(&self) -> Inversion {
        let (channels, fft_length, overlap) =
            if self.oversampling == Oversampling::LOW { (216, 256, 48) } else { (4096, 512, 128) };
        let (groups, oversampling) = (self.channels.div_ceil(channels), self.oversampling);
        Inversion::bare(Geometry { channels, groups, polarisations: 2, oversampling, fft_length, overlap })
    }

    /// Its inversion with dedispersion, of as many of its lowest groups as make a block of about a gigabyte.
    pub fn dedispersed(&self, dm: f64) -> Result<Inversion, SettingsError> {
        let inversion = self.inversion();
        let spacing = self.megahertz / self.channels as f64;
        let sky = self.lowest + spacing * inversion.geometry.channels as f64 / 2.0;
        let inversion = inversion.dedispersed(dm, [sky, spacing], &OverlapSave::default())?;
        let Geometry { channels, groups, polarisations, fft_length, .. } = inversion.geometry;
        Ok(inversion.of_groups(0..((1 << 27) / (channels * polarisations * fft_length)).clamp(1, groups)))
    }

    /// How its samples are held in memory.
    pub fn format(&self) -> SampleFormat {
        if self.bits <= 8 { SampleFormat::I8 } else { SampleFormat::I16 }
    }

    /// The spectra that arrive each second.
    pub fn spectra_per_second(&self) -> f64 {
        self.megahertz * 1e6 * self.oversampling.ratio() / self.channels as f64
    }

    /// The rate at which its samples arrive.
    pub fn input_gbps(&self) -> f64 {
        self.spectra_per_second() * (self.channels * 4 * self.bits) as f64 / 1e9
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bands_have_the_published_input_rates() {
        let rates = BANDS.map(|band| format!("{:.1}", band.input_gbps()));
        assert_eq!(rates, ["25.6", "51.2", "59.2", "76.8", "87.0", "91.4", "91.4"]);
    }
}

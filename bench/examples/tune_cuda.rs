//! Times the fused CUDA engine's kernels under other tunings, on the GPU in hand.
//!
//! Each argument is a shape, `channels,outputs,N` or a band's name, or a change to the default tuning, such as
//! `along.columns=4,along.threads=512`. Every change is tried on every shape.

use std::error::Error;

use ipfb_bench::{BANDS, PublishedShape, Workload};
use ipfb_cuda::{Fused, Tuning};
use ipfb_engine::Options;
use ipfb_signal::SampleFormat;
use rayon::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn workload(shape: &str) -> Result<Workload> {
    if let Some((name, dm)) = shape.split_once('@') {
        let band = BANDS.iter().find(|band| band.name == name).unwrap();
        return Ok(Workload::new(band.dedispersed(dm.parse()?)?, band.format()));
    }
    if let Some(band) = BANDS.iter().find(|band| band.name == shape) {
        return Ok(Workload::new(band.inversion(), band.format()));
    }
    let sizes = shape.split(',').map(str::parse).collect::<std::result::Result<Vec<usize>, _>>()?;
    let [channels, output_channels, fft_length] = sizes[..] else { return Err("give three sizes".into()) };
    let shape = PublishedShape { channels, output_channels, fft_length, cuda_gbps: 0.0, cpp_gbps: 0.0 };
    Ok(Workload::new(shape.inversion(), SampleFormat::F32))
}

fn main() -> Result<()> {
    let (changes, shapes): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|word| word.contains('='));
    let workloads = shapes.par_iter().map(|shape| workload(shape)).collect::<Result<Vec<_>>>()?;
    let changes: Vec<&str> = changes.iter().map(String::as_str).collect();
    for (shape, workload) in shapes.iter().zip(&workloads) {
        let start = std::time::Instant::now();
        for trial in
            ipfb_bench::tune_variants(&Fused(Tuning::DEFAULT), workload, &Options::default(), &changes)?
        {
            print!("{shape}\t{:.0}\t{}\t{}", trial.device_gbps.unwrap_or(0.0), trial.correct, trial.variant);
            for step in trial.steps {
                let kernel = step.resources.unwrap();
                print!(
                    "\t{} {:.0} r{} l{} s{} {:.0}%",
                    step.name,
                    1e6 * step.seconds,
                    kernel.registers,
                    kernel.local_bytes,
                    kernel.shared_bytes >> 10,
                    100.0 * kernel.occupancy
                );
            }
            println!();
        }
        eprintln!("{shape} {:?}", start.elapsed());
    }
    Ok(())
}

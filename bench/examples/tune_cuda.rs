//! Times the fused CUDA engine's kernels under other tunings, on the GPU in hand.
//!
//! Each argument is a shape, `channels,outputs,N` or a band's name, or a change to the default tuning, such as
//! `along.columns=4,along.threads=512`. Every change is tried on every shape.

use std::{error::Error, time::Duration};

use ipfb_bench::{BANDS, Benchmark, Effort, PublishedShape, Workload};
use ipfb_cuda::{Fused, Staged, Tuning};
use ipfb_engine::{EngineFactory, Options};
use ipfb_signal::SampleFormat;
use rayon::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn workload(shape: &str) -> Result<Workload> {
    if let Some(band) = BANDS.iter().find(|band| band.name == shape) {
        return Ok(Workload::new(band.inversion(), band.format()));
    }
    let sizes = shape.split(',').map(str::parse).collect::<std::result::Result<Vec<usize>, _>>()?;
    let [channels, output_channels, fft_length] = sizes[..] else { return Err("give three sizes".into()) };
    let shape = PublishedShape { channels, output_channels, fft_length, cuda_gbps: 0.0, cpp_gbps: 0.0 };
    Ok(Workload::new(shape.inversion(), SampleFormat::F32))
}

fn tuning(changes: &str) -> Result<Tuning> {
    let mut tuning = Tuning::DEFAULT;
    for (name, value) in changes.split(',').filter_map(|change| change.split_once('=')) {
        let (kernel, field) = name.split_once('.').unwrap_or(("along", name));
        let tile = match kernel {
            "across" => &mut tuning.across,
            "split" => &mut tuning.split,
            _ => &mut tuning.along,
        };
        *match field {
            "columns" => &mut tile.columns,
            "bytes" => &mut tile.bytes,
            "radix" => &mut tile.radix,
            "threads" => &mut tile.threads,
            "registers" => &mut tile.registers,
            "split_bytes" => &mut tuning.split_bytes,
            "inner_radix" => &mut tuning.inner_radix,
            "batch_samples" => &mut tuning.batch_samples,
            _ => return Err(format!("there is no setting {name}").into()),
        } = value.parse()?;
    }
    Ok(tuning)
}

fn report(label: &str, engine: &dyn EngineFactory, workload: &Workload) {
    let effort = Effort { runs: 3, blocks: 1, time: Duration::ZERO };
    let benchmark = match Benchmark::measure(engine, workload, &Options::default(), effort) {
        Ok(benchmark) => benchmark,
        Err(error) => return println!("  {label}: {error}"),
    };
    let verdict = if benchmark.correct { "" } else { " WRONG" };
    print!("  {:5.0}{verdict} {label}:", benchmark.device_gbps.unwrap_or(f64::NAN));
    for step in benchmark.steps {
        print!(" {:.0} µs", 1e6 * step.seconds);
        if let Some(kernel) = step.resources {
            print!(" (r{} l{} {:.0}%)", kernel.registers, kernel.local_bytes, 100.0 * kernel.occupancy);
        }
    }
    println!();
}

fn main() -> Result<()> {
    let (changes, shapes): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|word| word.contains('='));
    let workloads = shapes.par_iter().map(|shape| workload(shape)).collect::<Result<Vec<_>>>()?;
    for (shape, workload) in shapes.iter().zip(&workloads) {
        println!("{shape}");
        if changes.is_empty() {
            report("staged", &Staged, workload);
        }
        report("default", &Fused(Tuning::DEFAULT), workload);
        for change in &changes {
            report(change, &Fused(tuning(change)?), workload);
        }
    }
    Ok(())
}

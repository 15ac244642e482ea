use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use ipfb::{
    bench::{
        BANDS, Band, Benchmark, Device, Earlier, Effort, Machine, PUBLISHED, RateBound, Throughput, Workload,
    },
    cases::FORMAT_VERSION,
    describe_plan,
    engine::{EngineError, Options},
    engines,
    formats::{self, At},
    pipeline::Driver,
    plan::{Inversion, Plan},
    plots::{self, Bundle, Document, rate_figures, tables},
    settings::{Resolver, Settings, Table},
    signal::SampleFormat,
};
use serde::{Deserialize, Serialize};

use super::flags::{Engine, SomeEngines, sample_bits};
use super::results::Results;
use super::terminal::{Bar, describe};

const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, ValueEnum)]
enum TableName {
    /// The twelve shapes whose rates were published
    Published,
    /// The SKA's bands, from their own integer samples
    Bands,
}

#[derive(Args)]
#[command(
    after_help = "With no table, one shape is timed, with two polarisations. --channels is then any number of input channels. Without --engine, one shape runs on cpu, and a table on every engine but the reference."
)]
pub struct Bench {
    /// Time a table of shapes
    #[arg(long, value_name = "NAME")]
    table: Option<TableName>,
    /// The least blocks in each timed run [default: as many as take 0.1 s]
    #[arg(long, value_name = "n", value_parser = clap::value_parser!(u32).range(1..))]
    blocks: Option<u32>,
    /// Timed runs, of which the median is given
    #[arg(long, value_name = "n", default_value = "5", value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Bits in each part of an input sample
    #[arg(long, value_name = "BITS", default_value = "32", value_parser = sample_bits(), conflicts_with = "table")]
    input_bits: SampleFormat,
    /// Show where the time goes
    #[arg(long)]
    steps: bool,
    /// Measure this processor's peak rates, and show how close each engine comes to them
    #[arg(long)]
    roofline: bool,
    /// Give bounds for each band on the device that this TOML file describes
    #[arg(long, value_name = "DEVICE.toml")]
    bounds: Vec<PathBuf>,
    /// Compare with the JSON of an earlier run, and fail if a rate has fallen by more than the runs' spread
    #[arg(long, value_name = "OLD.json")]
    against: Option<PathBuf>,
    /// Print the tables as Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print each plan and do no work
    #[arg(long, conflicts_with_all = ["blocks", "runs", "steps", "roofline", "bounds", "against", "markdown", "out", "csv", "junit", "force"])]
    dry_run: bool,
    #[command(flatten)]
    engines: SomeEngines,
    #[command(flatten)]
    results: Results,
}

#[derive(Serialize)]
struct Rates {
    format_version: u32,
    version: &'static str,
    machine: Machine,
    results: Vec<Throughput>,
    not_run: Vec<String>,
    roofline: Option<Device>,
    bounds: Vec<RateBound>,
}

/// An inversion that is timed, the format of its input, and any band that it stands for.
type Timed = (Inversion, SampleFormat, Option<&'static Band>);

fn read_device(path: &Path) -> Result<Device> {
    let device =
        toml::from_str(&formats::read_text(path, MAX_FILE_BYTES)?).map_err(|error| error.to_string());
    Ok(device.and_then(Device::checked).at(path)?)
}

fn read_earlier(path: &Path) -> Result<Vec<Earlier>> {
    #[derive(Deserialize)]
    struct Old {
        results: Vec<Earlier>,
    }
    let old: Result<Old, _> = serde_json::from_str(&formats::read_text(path, MAX_FILE_BYTES)?);
    Ok(old.with_context(|| format!("{} is not the output of `ipfb bench --json`", path.display()))?.results)
}

impl Bench {
    /// The shapes to time. Those that cannot be planned are added to `not_run`.
    fn shapes(&self, settings: &Settings, not_run: &mut Vec<String>) -> Result<Vec<Timed>> {
        let Some(table) = self.table else {
            if *settings == Settings::default() {
                let is_wanted = self.bounds.is_empty() || self.input_bits != SampleFormat::F32;
                let usual = is_wanted.then(|| (PUBLISHED[0].inversion(), self.input_bits, None));
                return Ok(Vec::from_iter(usual));
            }
            let mut resolver = Resolver::new(settings);
            let inversion = resolver.synthetic_inversion(2)?;
            resolver.usage.check(settings)?;
            return Ok(vec![(inversion, self.input_bits, None)]);
        };
        let is_of_bands = matches!(table, TableName::Bands);
        if let Some(field) = settings.given().find(|field| !(is_of_bands && field.key == "dm")) {
            bail!(field.refusal("on a table, which has its own settings", ", or drop --table"));
        }
        if !is_of_bands {
            return Ok(PUBLISHED.map(|shape| (shape.inversion(), SampleFormat::F32, None)).into());
        }
        let dm = settings.dm.filter(|&dm| dm != 0.0);
        let shape = |band: &'static Band| {
            let planned = dm.map_or_else(|| Ok(band.inversion()), |dm| band.dedispersed(dm));
            let note = |error| not_run.push(format!("Band {}, not run: {error}", band.name));
            Some((planned.map_err(note).ok()?, band.format(), Some(band)))
        };
        Ok(BANDS.iter().filter_map(shape).collect())
    }

    fn engines(&self) -> Vec<Engine> {
        let is_timed = |engine: &Engine| engine.name() != engines::REFERENCE.name();
        match (&self.engines.named[..], self.table) {
            ([], None) => vec![engines::DEFAULT],
            ([], Some(_)) => engines::ALL.into_iter().filter(is_timed).collect(),
            (named, _) => named.to_vec(),
        }
    }

    fn measure(&self, shapes: Vec<Timed>, options: &Options, rates: &mut Rates) -> Result<()> {
        let effort =
            Effort { runs: self.runs.into(), blocks: self.blocks.unwrap_or(1).into(), ..Effort::DEFAULT };
        let bar = Bar::new("timing");
        let total = shapes.len() as u64;
        for (done, (inversion, input, band)) in (0..).zip(shapes) {
            bar.progress()(done, total);
            let plan = Plan::new(inversion);
            let options = &Options { input, ..options.clone() };
            let workload = LazyCell::new(|| Workload::new(plan.inversion.clone(), input));
            for engine in self.engines() {
                let measured = Driver::check(engine, &plan, options)
                    .and_then(|()| Benchmark::measure(engine, &workload, options, effort));
                match measured {
                    Ok(benchmark) => rates.results.push(Throughput::new(benchmark, band)),
                    Err(error) if self.table.is_none() || matches!(error, EngineError::Failed(_)) => {
                        return Err(error.into());
                    }
                    Err(error) => {
                        let band = band.filter(|_| matches!(error, EngineError::Unsupported(_)));
                        let which = band.map_or_default(|band| format!("Band {} on ", band.name));
                        let reason = format!("{which}{}, not run: {error}", engine.name());
                        rates.not_run.extend((!rates.not_run.contains(&reason)).then_some(reason));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn run(self, settings: &Settings) -> Result<bool> {
        let options = &self.engines.hardware.options_for(&self.engines.named)?;
        let mut not_run = Vec::new();
        let shapes = self.shapes(settings, &mut not_run)?;
        if self.dry_run {
            for (inversion, input, _) in shapes {
                let plan = Plan::new(inversion);
                for &engine in &self.engines()[..self.engines.named.len().max(1)] {
                    let footprint = Driver::footprint(engine, &plan, &Options { input, ..options.clone() })?;
                    describe(&describe_plan(&plan, engine, &footprint), self.results.json)?;
                }
            }
            return Ok(true);
        }
        let mut devices = self.bounds.iter().map(|path| read_device(path)).collect::<Result<Vec<_>>>()?;
        let earlier = self.against.as_deref().map(read_earlier).transpose()?;
        self.results.check()?;

        let mut rates = Rates {
            format_version: FORMAT_VERSION,
            version: env!("CARGO_PKG_VERSION"),
            machine: Machine::this(),
            results: Vec::new(),
            not_run,
            roofline: self.roofline.then(|| Device::measure(options)).transpose()?,
            bounds: devices.iter().flat_map(|device| BANDS.iter().map(|band| device.bound(band))).collect(),
        };
        devices.extend(rates.roofline.clone());
        self.measure(shapes, options, &mut rates)?;
        rates.results.iter_mut().for_each(|row| row.compare_with(earlier.as_deref().unwrap_or_default()));
        let passed = self.results.deliver(&self.document(&rates, &devices))?;
        let is_compared = earlier.is_none() || rates.results.iter().any(|row| row.change.is_some());
        ensure!(is_compared, "the earlier run timed none of this: use the same shapes, engines and threads");
        let has_timed = !rates.results.is_empty();
        ensure!(has_timed || rates.not_run.is_empty(), "nothing could be timed on this machine");
        Ok(passed)
    }

    fn document(&self, rates: &Rates, devices: &[Device]) -> Document {
        let rows: Vec<&Throughput> = rates.results.iter().collect();
        let mut lines = vec![format!("ipfb {} on {}", rates.version, rates.machine)];
        for Benchmark { engine, platform, nominal_gbps, .. } in rows.iter().map(|row| &row.benchmark) {
            let line =
                format!("{engine} ran on {platform}{}", nominal_gbps.map_or(", which has no rate", |_| ""));
            lines.extend((*platform != rates.machine.simd && !lines.contains(&line)).then_some(line));
        }
        let peak = |Device { memory_gb_per_s: memory, gflops, .. }: &Device| {
            format!("Peak rates: {memory:.1} GB/s moved in a copy, {gflops:.0} GFLOP/s")
        };
        lines.extend(rates.roofline.iter().map(peak).chain(rates.not_run.clone()));

        let mut all = vec![
            ("rates", tables::rates(&rows, rates.roofline.as_ref())),
            ("steps", tables::steps(&rows)),
            ("bounds", tables::bounds(&rates.bounds)),
        ];
        all.retain(|(_, table)| !table.is_empty());
        let mut files =
            Bundle(all.iter().map(|(name, table)| (format!("{name}.csv"), table.csv())).collect());
        let markdown =
            all.iter().map(|(_, table)| table.markdown()).chain(lines.iter().map(|line| format!("{line}\n")));
        files.add("tables.md", Vec::from_iter(markdown).join("\n"));
        let shown = all.iter().filter(|(name, _)| self.steps || *name != "steps");
        let show = |table: &plots::Table| if self.markdown { table.markdown() } else { table.text() + "\n" };
        let text = shown.map(|(_, table)| show(table)).chain(lines);
        let roofline = rate_figures::roofline(&rows, devices).filter(|_| !devices.is_empty());
        let figures = rate_figures::rates(&rows).into_iter().chain(roofline).collect();
        let is_slower = |row: &Throughput| row.change.is_some_and(|change| change.verdict == "slower");
        let passed = rows.iter().all(|row| row.benchmark.correct && !is_slower(row));
        let table = all.first().map_or_default(|(_, table)| table.clone());
        Document::new(passed, Vec::from_iter(text).join("\n"), rates, table, files, figures)
    }
}

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use ipfb::{
    bench::{BANDS, Band, Bound, Device, Earlier, Effort, Machine, PUBLISHED, Throughput, Timing, Workload},
    cases::FORMAT_VERSION,
    describe_plan,
    engine::{EngineError, Options},
    engines, formats,
    pipeline::Driver,
    plan::{Inversion, Plan, Settings},
    plots::{Bundle, rate_figures, tables},
    signal::SampleFormat,
};
use serde::{Deserialize, Serialize};

use super::{
    flags::{Engine, SomeEngines, sample_bits},
    results::Results,
    terminal::{Bar, describe, say},
};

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
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    engines: SomeEngines,
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Serialize)]
struct Document {
    format_version: u32,
    version: &'static str,
    machine: Machine,
    results: Vec<Throughput>,
    not_run: Vec<String>,
    roofline: Option<Device>,
    bounds: Vec<Bound>,
}

type Shape = (Inversion, SampleFormat, Option<&'static Band>);

fn read_device(path: &Path) -> Result<Device> {
    let device: Result<Device, _> = toml::from_str(&formats::read_text(path, MAX_FILE_BYTES)?);
    device
        .map_err(|error| error.to_string())
        .and_then(Device::checked)
        .map_err(|error| anyhow!("{}: {error}", path.display()))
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
    fn shapes(&self, not_run: &mut Vec<String>) -> Result<Vec<Shape>> {
        let has_settings = self.settings != Settings::default();
        if let (Some(TableName::Bands), Some(dm)) = (
            self.table,
            self.settings.dm.filter(|&dm| self.settings == Settings { dm: Some(dm), ..Settings::default() }),
        ) {
            let shape = |band: &'static Band| {
                let planned = band
                    .dedispersed(dm)
                    .map_err(|error| not_run.push(format!("Band {}, not run: {error}", band.name)));
                Some((planned.ok()?, band.format(), Some(band)))
            };
            return Ok(BANDS.iter().filter_map(shape).collect());
        }
        ensure!(
            !has_settings || self.table.is_none(),
            "a table has its own settings, and only that of the bands takes --dm: drop them, or drop --table"
        );
        Ok(match self.table {
            Some(TableName::Published) => {
                PUBLISHED.iter().map(|shape| (shape.inversion(), SampleFormat::F32, None)).collect()
            }
            Some(TableName::Bands) => {
                BANDS.iter().map(|band| (band.inversion(), band.format(), Some(band))).collect()
            }
            None if has_settings => vec![(self.settings.synthetic_inversion(2)?, self.input_bits, None)],
            None if self.bounds.is_empty() => vec![(PUBLISHED[0].inversion(), self.input_bits, None)],
            None => Vec::new(),
        })
    }

    fn engines(&self) -> Vec<Engine> {
        match (&self.engines.named[..], self.table) {
            ([], None) => vec![engines::DEFAULT],
            ([], Some(_)) => {
                engines::ALL.into_iter().filter(|engine| engine.name() != engines::REFERENCE.name()).collect()
            }
            (named, _) => named.to_vec(),
        }
    }

    fn measure(&self, shapes: Vec<Shape>, options: &Options, document: &mut Document) -> Result<()> {
        let effort =
            Effort { runs: self.runs.into(), blocks: self.blocks.unwrap_or(1).into(), ..Effort::DEFAULT };
        let (bar, total) = (Bar::new("timing"), shapes.len() as u64);
        for (done, (inversion, input, band)) in (0..).zip(shapes) {
            bar.set(done, total);
            let (plan, options, mut workload) =
                (Plan::new(inversion), &Options { input, ..options.clone() }, None);
            for engine in self.engines() {
                let timing = Driver::check(engine, &plan, options).and_then(|_| {
                    let workload =
                        workload.get_or_insert_with(|| Workload::new(plan.inversion.clone(), input));
                    Timing::measure(engine, workload, options, effort)
                });
                match timing {
                    Ok(timing) => document.results.push(Throughput::new(timing, band)),
                    Err(error @ (EngineError::Unavailable(_) | EngineError::Unsupported(_)))
                        if self.table.is_some() =>
                    {
                        let which = band
                            .filter(|_| matches!(error, EngineError::Unsupported(_)))
                            .map(|band| format!("Band {} on ", band.name));
                        let reason =
                            format!("{}{}, not run: {error}", which.unwrap_or_default(), engine.name());
                        document.not_run.extend((!document.not_run.contains(&reason)).then_some(reason));
                    }
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok(())
    }

    pub fn run(self) -> Result<bool> {
        let mut not_run = Vec::new();
        let (options, shapes) = (&self.engines.options()?, self.shapes(&mut not_run)?);
        if self.dry_run {
            for (inversion, input, _) in shapes {
                let (plan, engine) = (Plan::new(inversion), self.engines()[0]);
                describe(
                    &describe_plan(
                        &plan,
                        engine,
                        &Driver::footprint(engine, &plan, &Options { input, ..options.clone() })?,
                    ),
                    self.results.json,
                )?;
            }
            return Ok(true);
        }
        let mut devices = self.bounds.iter().map(|path| read_device(path)).collect::<Result<Vec<_>>>()?;
        let earlier = self.against.as_deref().map(read_earlier).transpose()?;
        self.results.check()?;

        let mut document = Document {
            format_version: FORMAT_VERSION,
            version: env!("CARGO_PKG_VERSION"),
            machine: Machine::this(),
            results: Vec::new(),
            not_run,
            roofline: self.roofline.then(|| Device::measure(options)).transpose()?,
            bounds: devices.iter().flat_map(|device| BANDS.iter().map(|band| device.bound(band))).collect(),
        };
        devices.extend(document.roofline.clone());
        self.measure(shapes, options, &mut document)?;
        if let Some(earlier) = &earlier {
            document.results.iter_mut().for_each(|row| row.compare_with(earlier));
        }
        self.show(&document, &devices)?;
        let (rows, is_compared) = (&document.results, |row: &Throughput| row.change.is_some());
        ensure!(
            earlier.is_none() || rows.iter().any(is_compared),
            "the earlier run timed none of this: use the same shapes, engines and threads"
        );
        ensure!(!rows.is_empty() || document.not_run.is_empty(), "nothing could be timed on this machine");
        Ok(rows
            .iter()
            .all(|row| row.timing.correct && row.change.is_none_or(|change| change.verdict != "slower")))
    }

    fn show(&self, document: &Document, devices: &[Device]) -> Result<()> {
        let rows: Vec<&Throughput> = document.results.iter().collect();
        let mut lines = vec![format!("ipfb {} on {}", document.version, document.machine)];
        for row in rows.iter().filter(|row| row.timing.platform != document.machine.simd) {
            let no_rate = if row.timing.nominal_gbps.is_none() { ", which has no rate" } else { "" };
            let line = format!("{} ran on {}{no_rate}", row.timing.engine, row.timing.platform);
            lines.extend((!lines.contains(&line)).then_some(line));
        }
        let peak = |peak: &Device| {
            format!(
                "Peak rates: {:.1} GB/s moved in a copy, {:.0} GFLOP/s",
                peak.memory_gb_per_s, peak.gflops
            )
        };
        lines.extend(document.roofline.iter().map(peak).chain(document.not_run.clone()));

        let rates = tables::rates(&rows, document.roofline.as_ref());
        let all = [
            ("rates", &rates),
            ("steps", &tables::steps(&rows)),
            ("bounds", &tables::bounds(&document.bounds)),
        ];
        let all = || all.into_iter().filter(|(_, table)| !table.is_empty());
        self.results.deliver(document, all().next().map_or(&rates, |(_, table)| table), || {
            let mut bundle = Bundle::default();
            all().for_each(|(name, table)| bundle.add(&format!("{name}.csv"), table.csv()));
            let markdown: Vec<String> = all()
                .map(|(_, table)| table.markdown())
                .chain(lines.iter().map(|line| format!("{line}\n")))
                .collect();
            bundle.add("tables.md", markdown.join("\n"));
            let roofline = rate_figures::roofline(&rows, devices).filter(|_| !devices.is_empty());
            bundle
                .add_figures("", &rate_figures::rates(&rows).into_iter().chain(roofline).collect::<Vec<_>>());
            bundle
        })?;
        if !self.results.json {
            for (_, table) in all().filter(|&(name, _)| self.steps || name != "steps") {
                say(if self.markdown { table.markdown() } else { table.text() + "\n" })?;
            }
            lines.iter().try_for_each(say)?;
        }
        Ok(())
    }
}

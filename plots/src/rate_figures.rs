//! Figures of speed.

use ipfb_bench::{Candidate, Device, Throughput};

use crate::{Axis, Figure, Scale, Series, Style, values};

/// Each engine's rate on each shape: the real-time factor if all are bands, and otherwise nominal Gb/s.
pub fn rates(rows: &[&Throughput]) -> Option<Figure> {
    let are_bands = rows.iter().all(|row| row.band.is_some());
    let mut shapes = Vec::new();
    let mut series = Series::grouped(
        Style::Points,
        rows.iter().flat_map(|row| {
            let y = shapes.iter().position(|known| *known == row.shape()).unwrap_or(shapes.len());
            shapes.extend((y == shapes.len()).then(|| row.shape()));
            let engine = &row.benchmark.engine;
            let (host, device) = match row.real_time.filter(|_| are_bands) {
                Some(real_time) => (Some(real_time.real_time_factor), real_time.device_real_time_factor),
                None => (row.benchmark.nominal_gbps, row.benchmark.device_gbps),
            };
            let rates = [
                (engine.to_owned(), host),
                (format!("{engine}, data on the device"), device),
                ("published CUDA, other hardware".into(), row.published.map(|shape| shape.cuda_gbps)),
                ("published C++, other hardware".into(), row.published.map(|shape| shape.cpp_gbps)),
            ];
            rates.into_iter().filter_map(move |(label, rate)| Some((label, [host.and(rate)?, y as f64])))
        }),
    );
    series.first()?;
    let y = Axis::names(shapes);
    series.extend(are_bands.then(|| Series::new("Real time", Style::Limit, y.ends.map(|y| [1.0, y]))));
    let label = if are_bands { "Real-time factor" } else { "Nominal rate (Gb/s)" };
    let x = Axis::fitting(label, Scale::Log, values(&series, 0));
    Some(Figure { name: "throughput", title: "Throughput".into(), x, y, series })
}

/// Every row, placed by its counted bytes and operations under the roofs of `devices`.
pub fn roofline(rows: &[&Throughput], devices: &[Device]) -> Option<Figure> {
    let mut series = Series::grouped(
        Style::Points,
        rows.iter().filter_map(|Throughput { benchmark, .. }| {
            let gbps = benchmark.device_gbps.or(benchmark.nominal_gbps)?;
            let cost = benchmark.cost();
            Some((benchmark.engine.to_owned(), [cost.operations / cost.bytes, gbps / 64.0 * cost.operations]))
        }),
    );
    series.first()?;
    let ridge = |device: &Device| device.gflops / device.memory_gb_per_s;
    let reach = values(&series, 0).chain(devices.iter().map(ridge)).flat_map(|x| [x / 2.0, x * 2.0]);
    let x = Axis::fitting("Operations for each byte moved", Scale::Log, reach);
    for device in devices {
        let roof = |x: f64| [x, device.gflops.min(x * device.memory_gb_per_s)];
        let corners = [x.ends[0], ridge(device), x.ends[1]].map(roof);
        series.push(Series::new(format!("Roof of {}", device.name), Style::Line, corners));
    }
    let y = Axis::fitting("Counted GFLOP/s", Scale::Log, values(&series, 1));
    Some(Figure { name: "roofline", title: "Roofline".into(), x, y, series })
}

/// The purity of each candidate against its rate.
pub fn candidates(candidates: &[Candidate], wanted_db: f64) -> Figure {
    let mut by_length = candidates.to_vec();
    by_length.sort_by_key(|candidate| candidate.sizes.fft_length());
    let point = |one: &Candidate| {
        let label = one.sizes.fft_length().map_or("dual filter".into(), |n| format!("FFT, N = {n}"));
        (label, [one.msamples_per_second, one.margin_db])
    };
    let mut series = Series::grouped(Style::Points, by_length.iter().map(point));
    let x = Axis::fitting("New input (million samples a second)", Scale::Linear, values(&series, 0));
    series.push(Series::new("Wanted margin", Style::Limit, x.ends.map(|x| [x, wanted_db])));
    let y = Axis::fitting("Least margin of any requirement (dB)", Scale::Linear, values(&series, 1));
    Figure { name: "candidates", title: "Purity against rate".into(), x, y, series }
}

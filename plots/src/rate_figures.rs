//! Figures of speed.

use ipfb_bench::{Candidate, Device, Throughput};

use crate::{
    Figure,
    axis::{Axis, Scale},
    figure::{Series, Style, values},
};

/// The place of `item` in `seen`, to which it is added if it is new.
fn place(seen: &mut Vec<String>, item: String) -> usize {
    seen.iter().position(|known| *known == item).unwrap_or_else(|| {
        seen.push(item);
        seen.len() - 1
    })
}

/// A series of points for each label, in the order in which they first come.
fn grouped(points: impl IntoIterator<Item = (String, [f64; 2])>) -> Vec<Series> {
    let (mut labels, mut series) = (Vec::new(), Vec::new());
    for (label, point) in points {
        let index = place(&mut labels, label.clone());
        series.extend((index == series.len()).then(|| Series::new(label, Style::Points, [])));
        series[index].points.push(point);
    }
    series
}

/// Each engine's rate on each shape: the real-time factor if all are bands, and otherwise nominal Gb/s.
pub fn rates(rows: &[&Throughput]) -> Option<Figure> {
    let (are_bands, mut shapes) = (rows.iter().all(|row| row.band.is_some()), Vec::new());
    let mut series = grouped(rows.iter().flat_map(|row| {
        let (y, engine) = (place(&mut shapes, row.shape()) as f64, &row.benchmark.engine);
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
        rates
            .into_iter()
            .filter(move |_| host.is_some())
            .filter_map(move |(label, rate)| Some((label, [rate?, y])))
    }));
    series.first()?;
    let y = Axis::names(shapes);
    series.extend(are_bands.then(|| Series::new("Real time", Style::Limit, y.ends.map(|y| [1.0, y]))));
    let x = Axis::fitting(
        if are_bands { "Real-time factor" } else { "Nominal rate (Gb/s)" },
        Scale::Log,
        values(&series, 0),
    );
    Some(Figure { name: "throughput", title: "Throughput".into(), x, y, series })
}

/// Every row, placed by its counted bytes and operations under the roofs of `devices`.
pub fn roofline(rows: &[&Throughput], devices: &[Device]) -> Option<Figure> {
    let mut series = grouped(rows.iter().filter_map(|row| {
        let (benchmark, gbps) = (&row.benchmark, row.benchmark.device_gbps.or(row.benchmark.nominal_gbps)?);
        let cost = benchmark.cost();
        Some((benchmark.engine.to_owned(), [cost.operations / cost.bytes, gbps / 64.0 * cost.operations]))
    }));
    series.first()?;
    let ridges = devices.iter().map(|device| device.gflops / device.memory_gb_per_s);
    let x = Axis::fitting(
        "Operations for each byte moved",
        Scale::Log,
        values(&series, 0).chain(ridges).flat_map(|x| [x / 2.0, x * 2.0]),
    );
    series.extend(devices.iter().map(|device| {
        let corners = [x.ends[0], device.gflops / device.memory_gb_per_s, x.ends[1]];
        Series::new(
            format!("Roof of {}", device.name),
            Style::Line,
            corners.map(|x| [x, device.gflops.min(x * device.memory_gb_per_s)]),
        )
    }));
    let y = Axis::fitting("Counted GFLOP/s", Scale::Log, values(&series, 1));
    Some(Figure { name: "roofline", title: "Roofline".into(), x, y, series })
}

/// The purity of each candidate against its rate.
pub fn candidates(candidates: &[Candidate], wanted_db: f64) -> Figure {
    let mut by_length = candidates.to_vec();
    by_length.sort_by_key(|candidate| candidate.sizes.fft_length());
    let point = |one: &Candidate| {
        let label =
            one.sizes.fft_length().map_or("dual filter".into(), |length| format!("FFT, N = {length}"));
        (label, [one.msamples_per_second, one.margin_db])
    };
    let mut series = grouped(by_length.iter().map(point));
    let x = Axis::fitting("New input (million samples a second)", Scale::Linear, values(&series, 0));
    series.push(Series::new("Wanted margin", Style::Limit, x.ends.map(|x| [x, wanted_db])));
    let y = Axis::fitting("Least margin of any requirement (dB)", Scale::Linear, values(&series, 1));
    Figure { name: "candidates", title: "Purity against rate".into(), x, y, series }
}

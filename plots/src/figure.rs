//! A figure as plain data, and the one routine that draws any of them.

use std::sync::Once;

use ipfb_purity::Curve;
use plotters::{prelude::*, style::register_font};

use crate::Axis;

const WIDTH: u32 = 780;
const LEGEND_WIDTH: usize = 750;
const FONT: &str = "sans-serif";

/// Okabe and Ito's colours, which stay apart for colour-blind readers. Red is kept for limits, and grey for what
/// they do not judge.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const LIMIT: RGBColor = RGBColor(213, 40, 30);
const UNJUDGED: RGBColor = RGBColor(175, 175, 175);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    Line,
    Points,
    /// Points with a line through them.
    Joined,
    /// Lines up from the floor.
    Stems,
    Limit,
    /// Cells that fill the plot in this many columns, row by row from the bottom. Each y is a cell's darkness.
    Image(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Series {
    pub label: String,
    pub style: Style,
    pub points: Curve,
    pub is_judged: bool,
}

impl Series {
    pub fn new(label: impl Into<String>, style: Style, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        let points = points.into_iter().filter(|[x, y]| !x.is_nan() && !y.is_nan()).collect();
        Self { label: label.into(), style, points, is_judged: true }
    }

    /// A series for each label, in the order in which they first come.
    pub fn grouped(style: Style, points: impl IntoIterator<Item = (String, [f64; 2])>) -> Vec<Self> {
        let mut series: Vec<Self> = Vec::new();
        for (label, point) in points {
            match series.iter_mut().find(|known| known.label == label) {
                Some(known) => known.points.push(point),
                None => series.push(Self { label, style, points: vec![point], is_judged: true }),
            }
        }
        series
    }

    /// The series in grey and labelled so, unless a requirement judges it.
    pub fn judged(self, is_judged: bool) -> Self {
        let label = if is_judged { self.label } else { format!("{} (not judged)", self.label) };
        Self { label, is_judged, ..self }
    }
}

/// Some series on a pair of axes.
#[derive(Clone, Debug)]
pub struct Figure {
    /// The stem of its file names.
    pub name: &'static str,
    /// What it shows.
    pub title: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) series: Vec<Series>,
}

/// One coordinate of every point.
pub(crate) fn values(series: &[Series], coordinate: usize) -> impl Iterator<Item = f64> {
    series.iter().flat_map(move |series| series.points.iter().map(move |point| point[coordinate]))
}

impl Figure {
    /// The legend lies under the title, in as many columns as its longest label allows.
    fn legend_columns(&self) -> usize {
        let letters = self.series.iter().map(|series| series.label.chars().count()).max().unwrap_or(0);
        (LEGEND_WIDTH / (30 + 7 * letters)).clamp(1, 3)
    }

    fn legend_height(&self) -> u32 {
        20 * self.series.len().div_ceil(self.legend_columns()) as u32
    }

    fn size(&self) -> (u32, u32) {
        let rows = self.y.row_names().len() as u32;
        (WIDTH, self.legend_height() + if rows > 0 { 120 + 26 * rows } else { 420 })
    }

    /// The figure as an SVG document.
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(SVGBackend::with_string(&mut svg, self.size()), 1).expect("a string takes any drawing");
        svg
    }

    /// The figure as a PNG file, at twice the size.
    pub fn png(&self) -> Vec<u8> {
        let (width, height) = (2 * self.size().0, 2 * self.size().1);
        let mut pixels = vec![0; (3 * width * height) as usize];
        self.draw(BitMapBackend::with_buffer(&mut pixels, (width, height)), 2)
            .expect("memory takes any drawing");
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels));
        written.expect("memory takes any image");
        file
    }

    fn draw<B: DrawingBackend>(&self, backend: B, zoom: u32) -> DrawResult<(), B> {
        static REGISTER: Once = Once::new();
        REGISTER
            .call_once(|| assert!(register_font(FONT, FontStyle::Normal, dejavu::sans::regular()).is_ok()));
        let font = |size: u32| (FONT, size * zoom).into_font().color(&BLACK);
        let px = |pixels: usize| pixels as i32 * zoom as i32;
        let area = backend.into_drawing_area();
        area.fill(&WHITE)?;
        area.draw_text(&self.title, &font(19), (px(16), px(10)))?;
        let names_width = self.y.row_names().iter().map(String::len).max();
        let mut chart = ChartBuilder::on(&area)
            .margin(12 * zoom)
            .margin_right(30 * zoom)
            .margin_top((44 + self.legend_height()) * zoom)
            .x_label_area_size(46 * zoom)
            .y_label_area_size(px(names_width.map_or(78, |letters| 16 + 7 * letters.min(56))))
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(font(14))
            .axis_desc_style(font(16));
        mesh.x_desc(&self.x.label).y_desc(&self.y.label).draw()?;

        let mut colours = COLOURS.iter().cycle();
        for (index, Series { label, style, points, is_judged }) in self.series.iter().enumerate() {
            let colour = match style {
                Style::Limit => &LIMIT,
                _ if !is_judged => &UNJUDGED,
                _ => colours.next().unwrap_or(&BLACK),
            };
            let points = Vec::from_iter(points.iter().map(|&[x, y]| (x, y)));
            let [thin, thick] = [zoom, 2 * zoom].map(|width| colour.stroke_width(width));
            // A bitmap's wide lines grow spikes at sharp corners, so there each segment is drawn alone.
            let strokes = |points: Vec<(f64, f64)>| match zoom {
                1 => vec![PathElement::new(points, thin)],
                _ => points.windows(2).map(|ends| PathElement::new(ends, thin)).collect(),
            };
            match *style {
                Style::Line => chart.draw_series(strokes(points))?,
                Style::Limit => chart.draw_series([PathElement::new(points, thick)])?,
                Style::Points | Style::Joined => {
                    if *style == Style::Joined {
                        chart.draw_series(strokes(points.clone()))?;
                    }
                    let dot = |point| Circle::new(point, 4 * zoom, colour.mix(0.85).filled());
                    chart.draw_series(points.into_iter().map(dot))?
                }
                Style::Image(columns) => {
                    let at = |axis: &Axis, cell: usize, cells: usize| {
                        axis.ends[0] + (axis.ends[1] - axis.ends[0]) * cell as f64 / cells as f64
                    };
                    let rows = points.len() / columns;
                    let corner = |column, row| (at(&self.x, column, columns), at(&self.y, row, rows));
                    let cells = points.iter().enumerate().filter(|_| rows > 0);
                    chart.draw_series(cells.map(|(cell, &(_, darkness))| {
                        let (column, row) = (cell % columns, cell / columns);
                        let corners = [corner(column, row), corner(column + 1, row + 1)];
                        Rectangle::new(corners, colour.mix(darkness).filled())
                    }))?
                }
                Style::Stems => {
                    let floor = self.y.ends[0];
                    let tops = points.into_iter().filter(|&(_, y)| y > floor);
                    let stems = tops.flat_map(|(x, y)| [(x, floor), (x, y), (x, floor)]);
                    chart.draw_series(strokes(stems.collect()))?
                }
            };
            let columns = self.legend_columns();
            let left = px(18 + index % columns * LEGEND_WIDTH / columns);
            let top = px(38 + index / columns * 20);
            let swatch = [(left, top + px(3)), (left + px(14), top + px(10))];
            area.draw(&Rectangle::new(swatch, colour.filled()))?;
            area.draw_text(label, &font(14), (left + px(20), top))?;
        }
        area.present()
    }
}

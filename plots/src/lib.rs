//! Turns results into figures, tables and a report. Nothing here measures anything or touches a file.

mod axis;
mod bundle;
mod document;
mod family_figures;
mod figure;
mod junit;
pub mod level_figures;
pub mod precision;
mod pulsar_figures;
pub mod purity_figures;
pub mod rate_figures;
mod report;
mod table;
pub mod tables;

use axis::{Axis, Scale};
pub use bundle::{Bundle, File};
pub use document::Document;
pub use figure::Figure;
use figure::{Series, Style, values};
pub use table::{Cell, Table};

/// The items in their order, each once.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

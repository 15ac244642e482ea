//! Turns results into figures, tables and a report. Nothing here measures anything or touches a file.

mod axis;
mod bundle;
mod document;
mod figure;
pub mod level_figures;
pub mod precision;
mod pulsar_figures;
pub mod purity_figures;
pub mod rate_figures;
mod table;
pub mod tables;

use axis::{Axis, Scale};
pub use bundle::{Bundle, File};
pub use document::Document;
pub use figure::Figure;
use figure::{Series, Style, values};
pub use table::{Cell, Table};

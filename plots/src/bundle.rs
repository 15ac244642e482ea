//! The files of a results folder.

use rayon::prelude::*;

use crate::Figure;

/// A file's path within its folder, and its contents.
pub type File = (String, Vec<u8>);

/// The files of a results folder, still in memory.
#[derive(Default)]
pub struct Bundle(pub Vec<File>);

/// Letters and digits alone, so that a user's text cannot steer where a file goes.
pub(crate) fn slug(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").chars().take(80).collect()
}

impl Bundle {
    /// The JSON that every results folder holds, which therefore marks one that has been used.
    pub const RESULTS: &str = ipfb_cases::Report::FILE_NAME;

    /// Adds a file.
    pub fn add(&mut self, name: &str, contents: impl Into<Vec<u8>>) {
        self.0.push((name.into(), contents.into()));
    }

    /// Adds each figure as SVG and PNG, with names that start with `prefix`, and gives the SVGs.
    pub fn add_figures(&mut self, prefix: &str, figures: &[Figure]) -> Vec<String> {
        let drawn: Vec<_> = figures.par_iter().map(|figure| (figure.svg(), figure.png())).collect();
        for (figure, (svg, png)) in figures.iter().zip(&drawn) {
            self.add(&format!("{prefix}{}.svg", figure.name), svg.clone());
            self.add(&format!("{prefix}{}.png", figure.name), png.clone());
        }
        drawn.into_iter().map(|(svg, _)| svg).collect()
    }
}

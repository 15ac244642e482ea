//! One table, for a terminal, Markdown, a spreadsheet or a page.

use comfy_table::{CellAlignment, presets};
use serde::Serialize;

/// What stands in one row under one heading.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Words, which stay words in every format.
    Text(String),
    /// A value, and how many decimals people are shown. A spreadsheet gets them all.
    Number(f64, usize),
    /// Nothing. A column of these is left out for people.
    Empty,
}

impl Cell {
    /// A number, or nothing.
    pub fn number(value: impl Into<Option<f64>>, decimals: usize) -> Self {
        value.into().map_or(Self::Empty, |value| Self::Number(value, decimals))
    }

    /// A whole number, or nothing.
    pub fn count(value: impl Into<Option<usize>>) -> Self {
        Self::number(value.into().map(|count| count as f64), 0)
    }

    /// Words, or nothing if there are none.
    pub fn text(words: impl ToString) -> Self {
        Some(words.to_string()).filter(|words| !words.is_empty()).map_or(Self::Empty, Self::Text)
    }

    /// As people see it.
    pub fn shown(&self) -> String {
        match self {
            Self::Text(words) => words.replace(char::is_control, " "),
            Self::Number(value, 1..) if *value != 0.0 && !(1e-3..1e9).contains(&value.abs()) => {
                format!("{value:.1e}")
            }
            Self::Number(value, decimals) => format!("{value:.decimals$}"),
            Self::Empty => String::new(),
        }
    }

    fn for_spreadsheet(&self) -> String {
        match self {
            // A leading apostrophe stops a spreadsheet from running the text as a formula.
            Self::Text(words) if words.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{words}"),
            Self::Text(words) => words.clone(),
            Self::Number(value, _) => value.to_string(),
            Self::Empty => String::new(),
        }
    }
}

/// Rows that all have the same headings.
#[derive(Clone, Debug, Default)]
pub struct Table {
    headings: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

/// A table as people see it. Each heading and cell comes with whether its column holds numbers.
#[derive(Serialize)]
pub(crate) struct Grid {
    headings: Vec<(String, bool)>,
    rows: Vec<Vec<(String, bool)>>,
}

impl<'a, Row: IntoIterator<Item = (&'a str, Cell)>> FromIterator<Row> for Table {
    fn from_iter<Rows: IntoIterator<Item = Row>>(rows: Rows) -> Self {
        let mut table = Self::default();
        for row in rows {
            let (headings, cells): (Vec<_>, _) = row.into_iter().unzip();
            if table.is_empty() {
                table.headings = headings.into_iter().map(str::to_owned).collect();
            }
            table.rows.push(cells);
        }
        table
    }
}

impl Table {
    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The columns that hold anything.
    pub(crate) fn grid(&self) -> Grid {
        let mut grid = Grid { headings: Vec::new(), rows: vec![Vec::new(); self.rows.len()] };
        for (column, heading) in self.headings.iter().enumerate() {
            let cells = self.rows.iter().map(|row| &row[column]);
            if let Some(first) = cells.clone().find(|&cell| *cell != Cell::Empty) {
                let is_number = matches!(first, Cell::Number(..));
                grid.headings.push((heading.clone(), is_number));
                for (row, cell) in grid.rows.iter_mut().zip(cells) {
                    row.push((cell.shown(), is_number));
                }
            }
        }
        grid
    }

    fn layout(&self, escape: impl Fn(&str) -> String) -> comfy_table::Table {
        let Grid { headings, rows } = self.grid();
        let mut table = comfy_table::Table::new();
        table.set_header(headings.iter().map(|(heading, _)| heading));
        table.add_rows(rows.iter().map(|row| row.iter().map(|(text, _)| escape(text))));
        for (column, _) in table.column_iter_mut().zip(headings).filter(|(_, (_, is_number))| *is_number) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table
    }

    /// Aligned columns for a terminal.
    pub fn text(&self) -> String {
        self.layout(str::to_owned).load_style(presets::NOTHING).trim_fmt()
    }

    /// A Markdown table.
    pub fn markdown(&self) -> String {
        let escape =
            |letter: char| if "\\|<>[]*`&".contains(letter) { format!("\\{letter}") } else { letter.into() };
        let mut table = self.layout(|text| text.chars().map(escape).collect());
        format!("{}\n", table.load_style(presets::ASCII_MARKDOWN))
    }

    /// CSV with every column, under headings in snake case.
    pub fn csv(&self) -> Vec<u8> {
        let key = |heading: &str| {
            let snake_case = heading.to_lowercase().replace([' ', '-'], "_");
            snake_case.replace("gb/s", "gbps").replace('%', "percent").replace("c++", "cpp")
        };
        let headings = (!self.is_empty()).then(|| Vec::from_iter(self.headings.iter().map(|name| key(name))));
        let rows = self.rows.iter().map(|row| row.iter().map(Cell::for_spreadsheet).collect());
        let mut writer = csv::Writer::from_writer(Vec::new());
        for record in headings.into_iter().chain(rows) {
            writer.write_record(record).expect("memory takes any record");
        }
        writer.into_inner().expect("memory takes any record")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let table: Table = [[
            ("case", Cell::text("=1+1|<b>")),
            ("margin dB", Cell::number(-1.25, 1)),
            ("note", Cell::Empty),
        ]]
        .into_iter()
        .collect();
        assert_eq!(table.csv(), b"case,margin_db,note\n'=1+1|<b>,-1.25,\n");
        assert!(table.markdown().ends_with("| =1+1\\|\\<b\\> |      -1.2 |\n"), "{}", table.markdown());
    }
}

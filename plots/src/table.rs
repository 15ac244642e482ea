//! One table, for a terminal, Markdown, a spreadsheet or a page.

use comfy_table::{CellAlignment, presets};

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

    /// A whole number.
    pub fn count(value: usize) -> Self {
        Self::Number(value as f64, 0)
    }

    /// Words, or nothing if there are none.
    pub fn text(words: impl ToString) -> Self {
        Some(words.to_string()).filter(|words| !words.is_empty()).map_or(Self::Empty, Self::Text)
    }

    /// As people see it.
    pub fn shown(&self) -> String {
        match self {
            Self::Text(words) => words.replace(char::is_control, " "),
            Self::Number(value, 1..) if *value != 0.0 && value.abs() < 1e-3 => format!("{value:.1e}"),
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
    pub(crate) rows: Vec<Vec<(&'static str, Cell)>>,
}

impl<const COLUMNS: usize> FromIterator<[(&'static str, Cell); COLUMNS]> for Table {
    fn from_iter<Rows: IntoIterator<Item = [(&'static str, Cell); COLUMNS]>>(rows: Rows) -> Self {
        Self { rows: rows.into_iter().map(Vec::from).collect() }
    }
}

impl Table {
    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Each column that holds anything: its number, its heading, and whether it holds numbers.
    pub(crate) fn used_columns(&self) -> Vec<(usize, &'static str, bool)> {
        let used = |column: usize| {
            let (heading, cell) =
                self.rows.iter().map(|row| &row[column]).find(|(_, cell)| *cell != Cell::Empty)?;
            Some((column, *heading, matches!(cell, Cell::Number(..))))
        };
        (0..self.rows.first().map_or(0, Vec::len)).filter_map(used).collect()
    }

    fn layout(&self, show: impl Fn(&Cell) -> String) -> comfy_table::Table {
        let (mut table, columns) = (comfy_table::Table::new(), self.used_columns());
        table.set_header(columns.iter().map(|&(_, heading, _)| heading));
        table.add_rows(
            self.rows
                .iter()
                .map(|row| columns.iter().map(|&(column, ..)| show(&row[column].1)).collect::<Vec<_>>()),
        );
        for (column, _) in table.column_iter_mut().zip(&columns).filter(|(_, (.., has_numbers))| *has_numbers)
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table
    }

    /// Aligned columns for a terminal.
    pub fn text(&self) -> String {
        self.layout(Cell::shown).load_style(presets::NOTHING).trim_fmt()
    }

    /// A Markdown table.
    pub fn markdown(&self) -> String {
        let escape =
            |letter: char| if "\\|<>[]*`&".contains(letter) { format!("\\{letter}") } else { letter.into() };
        self.layout(|cell| cell.shown().chars().map(escape).collect())
            .load_style(presets::ASCII_MARKDOWN)
            .to_string()
            + "\n"
    }

    /// CSV with every column, under headings in snake case.
    pub fn csv(&self) -> Vec<u8> {
        let key = |heading: &str| {
            heading
                .to_lowercase()
                .replace("gb/s", "gbps")
                .replace('%', "percent")
                .replace("c++", "cpp")
                .replace([' ', '-'], "_")
        };
        let headings =
            self.rows.first().map(|row| row.iter().map(|(heading, _)| key(heading)).collect::<Vec<_>>());
        let rows = self.rows.iter().map(|row| row.iter().map(|(_, cell)| cell.for_spreadsheet()).collect());
        let mut writer = csv::Writer::from_writer(Vec::new());
        headings
            .into_iter()
            .chain(rows)
            .try_for_each(|record| writer.write_record(record))
            .expect("memory takes any record");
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

//! Rows of text: aligned under headings on a terminal, and tab-separated anywhere else.

use std::io;

use unicode_width::UnicodeWidthStr;

use super::{
    Ui, text,
    ui::{DIM, ID},
};

/// The spaces between two columns.
const COLUMN_GAP: usize = 2;
/// The last column gets this much room even if the line then wraps.
const MIN_LAST_WIDTH: usize = 20;

impl Ui {
    /// Prints `rows`. On a terminal the first column is highlighted, and the last is cut to fit.
    pub fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> io::Result<()> {
        let rows = rows.into_iter().map(|row| row.map(|cell| text::inert(&cell)));
        let Some(screen_width) = self.width else {
            for row in rows {
                self.line(row.join("\t"))?;
            }
            return Ok(());
        };
        let rows: Vec<_> = rows.collect();
        if rows.is_empty() {
            return Ok(());
        }
        let headings = headings.map(str::to_owned);
        let layout = Layout::fit(&headings, &rows, screen_width);
        let (first, rest) = layout.align(&headings);
        self.line(format!("{DIM}{first}{rest}{DIM:#}"))?;
        for row in &rows {
            let (first, rest) = layout.align(row);
            self.line(format!("{ID}{first}{ID:#}{rest}"))?;
        }
        Ok(())
    }

    /// Like [`Ui::table`], but with no rows it tells a person `if_none`.
    pub fn list<const N: usize>(
        &mut self,
        if_none: &str,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> io::Result<()> {
        let mut rows = rows.into_iter().peekable();
        if rows.peek().is_none() {
            self.note(if_none);
        }
        self.table(headings, rows)
    }

    /// Prints labelled values, one to a line. Empty ones are left out.
    pub fn fields(&mut self, fields: &[(&str, String)]) -> io::Result<()> {
        let width = fields.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        for (label, value) in fields {
            if !value.is_empty() {
                self.line(format!("{DIM}{label:width$}{DIM:#}  {}", text::inert(value)))?;
            }
        }
        Ok(())
    }
}

/// The widths of a table's columns on a terminal.
struct Layout {
    /// The width of each column but the last, with the gap that follows it.
    padded_widths: Vec<usize>,
    /// The width that is left for the last column.
    last_width: usize,
}

impl Layout {
    fn fit<const N: usize>(
        headings: &[String; N],
        rows: &[[String; N]],
        screen_width: usize,
    ) -> Self {
        let widest_cell = |column: usize| {
            rows.iter().map(|row| row[column].width()).fold(headings[column].width(), usize::max)
        };
        let padded_widths: Vec<_> =
            (0..N - 1).map(|column| widest_cell(column) + COLUMN_GAP).collect();
        let remaining = screen_width.saturating_sub(padded_widths.iter().sum());
        Self { padded_widths, last_width: remaining.max(MIN_LAST_WIDTH) }
    }

    /// Aligns a row, and returns its first cell apart from the rest, since their styles differ.
    fn align<const N: usize>(&self, row: &[String; N]) -> (String, String) {
        let mut cells = Vec::with_capacity(N);
        for (cell, width) in row.iter().zip(&self.padded_widths) {
            cells.push(format!("{cell}{}", " ".repeat(width - cell.width())));
        }
        cells.push(text::cut(&row[N - 1], self.last_width));
        let first = cells.remove(0);
        (first, cells.concat().trim_end().to_owned())
    }
}

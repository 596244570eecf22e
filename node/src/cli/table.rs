//! Rows of text: aligned under headings on a terminal, and tab-separated anywhere else.

use std::io;

use unicode_width::UnicodeWidthStr;

use super::{
    Ui, text,
    ui::{DIM, ID},
};

impl Ui {
    /// Prints `rows`. On a terminal the first column is highlighted, and the last is cut to fit.
    pub fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> io::Result<()> {
        let mut rows = rows.into_iter().map(|row| row.map(|cell| text::inert(&cell)));
        let Some(screen) = self.width else {
            return rows.try_for_each(|row| self.line(row.join("\t")));
        };
        let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
        let widths: Vec<_> = (0..N - 1)
            .map(|i| rows.iter().map(|row| row[i].width()).max().unwrap_or(0) + 2)
            .collect();
        let room = screen.saturating_sub(widths.iter().sum()).max(20);
        for (index, row) in rows.iter().enumerate().filter(|_| rows.len() > 1) {
            let padded = |(cell, width): (&String, &usize)| {
                format!("{cell}{}", " ".repeat(width - cell.width()))
            };
            let cells: Vec<_> =
                row.iter().zip(&widths).map(padded).chain([text::cut(&row[N - 1], room)]).collect();
            let (first, rest) = (&cells[0], cells[1..].concat());
            let rest = rest.trim_end();
            self.line(if index == 0 {
                format!("{DIM}{first}{rest}{DIM:#}")
            } else {
                format!("{ID}{first}{ID:#}{rest}")
            })?;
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
        let mut filled = fields.iter().filter(|(_, value)| !value.is_empty());
        filled.try_for_each(|(label, value)| {
            self.line(format!("{DIM}{label:width$}{DIM:#}  {}", text::inert(value)))
        })
    }
}

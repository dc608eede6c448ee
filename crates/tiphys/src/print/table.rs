//! Aligned columns.

use super::Line;

const GAP: usize = 3;

pub(crate) fn table(rows: Vec<Vec<Line>>) -> impl Iterator<Item = Line> {
    let mut widths: Vec<usize> = Vec::new();
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
    }
    rows.into_iter().map(move |row| {
        let cells = row.into_iter().zip(&widths).map(|(cell, width)| cell.padded(width + GAP));
        cells.fold(Line::default(), Line::then).trimmed()
    })
}

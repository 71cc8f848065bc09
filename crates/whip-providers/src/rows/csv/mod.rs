//! CSV as spreadsheets save it. What has one reading is read so, and what has two is refused.

mod cell;
mod date;
mod header;
mod number;
mod split;

use whip_ir::{ClassId, Extra, Mismatch, Schema, Text, Type, Value, text};

use self::cell::{Fault, read_cell};
use self::header::{Column, Header, folded, is_required};
use self::number::{DecimalMark, Hint};
use self::split::{Row, Rows, SplitError};
use crate::text::decode_lossy;

/// How much of a cell a message quotes.
const EXCERPT_CHARS: usize = 60;

#[derive(Debug, thiserror::Error)]
pub enum CsvError {
    #[error("the file is empty")]
    Empty,
    #[error("no row is a header that names the columns {names}")]
    NoHeader { names: String },
    #[error("row {row} looks like the header, but has no column for {names}")]
    MissingColumns { row: usize, names: String },
    #[error("row {row} has more than one column for `{name}`")]
    RepeatedColumn { row: usize, name: Text },
    #[error(transparent)]
    Split(#[from] SplitError),
    #[error("row {row}, column {column}: cannot read {excerpt}: {fault}")]
    Cell { row: usize, column: String, excerpt: Text, fault: Box<Fault> },
    #[error("row {row}: {mismatch}")]
    Row { row: usize, mismatch: Mismatch },
}

/// Every row below the header as a value of `class`, or the first cell that prevents that.
pub fn read_csv(bytes: &[u8], schema: &Schema, class: ClassId) -> Result<Vec<Value>, CsvError> {
    let (text, malformed) = decode_lossy(bytes);
    let (header, rows) = header::find(&text, &schema[class])?;
    let mut table = Table { schema, class, header, marks: Default::default() };
    if malformed {
        table.refuse_malformed(Rows::new(&text, rows.separator))?;
    }
    let separator = rows.separator;
    let (mut values, mut last) = (Vec::new(), None);
    for row in rows {
        let row = row?;
        if row.cells.iter().any(|cell| !cell.is_empty()) {
            // A totals row seldom fills every column, and is better named than its first gap.
            let as_totals =
                |table: &Table<'_>| Some(table.refuse(&row, totals_label(&row)?, Fault::TotalsRow));
            values.push(table.read_row(&row).map_err(|error| as_totals(&table).unwrap_or(error))?);
            last = Some(row);
        }
    }
    last.map_or(Ok(()), |last| table.refuse_totals(&last, &values))?;
    table.marks.check(separator).map(|()| values)
}

struct Table<'a> {
    schema: &'a Schema,
    class: ClassId,
    header: Header<'a>,
    marks: Marks,
}

impl Table<'_> {
    fn read_row(&mut self, row: &Row<'_>) -> Result<Value, CsvError> {
        if matches!(&row.cells[..], [only] if only == "```") {
            return Err(self.refuse(row, 0, Fault::CodeFence));
        }
        let mut beyond = self.header.titles.len()..row.cells.len();
        if let Some(index) = beyond.find(|index| !row.cells[*index].is_empty()) {
            return Err(self.refuse(row, index, Fault::RowTooLong));
        }
        let mut members = Vec::with_capacity(self.header.columns.len());
        for &Column { index, name, field } in &self.header.columns {
            let cell = match row.cells.get(index) {
                None if is_required(field) => {
                    return Err(self.refuse(row, index, Fault::RowTooShort));
                }
                Some(cell) if is_required(field) || !cell.is_empty() => cell,
                _ => continue,
            };
            let (value, hint) = read_cell(cell, &field.ty, self.schema)
                .map_err(|fault| self.refuse(row, index, fault))?;
            match hint {
                Hint::Shows(mark) => self.marks.shown[mark as usize] = true,
                Hint::Assumes(mark) if self.marks.is_first(mark, cell) => {
                    let error = self.refuse(row, index, Fault::AmbiguousNumber);
                    self.marks.guesses.push(Guess {
                        mark,
                        needs_support: needs_support(cell),
                        error,
                    });
                }
                Hint::Assumes(_) | Hint::Nothing => {}
            }
            members.push((name, value));
        }
        let value = Value::object(members);
        let value = self.schema.conform(&value, &Type::Class(self.class), Extra::Drop);
        value.map_err(|mismatch| CsvError::Row { row: row.number, mismatch })
    }

    fn refuse_malformed(&self, mut rows: Rows<'_>) -> Result<(), CsvError> {
        rows.try_for_each(|row| {
            let row = row?;
            let bad = row.cells.iter().position(|cell| cell.contains(char::REPLACEMENT_CHARACTER));
            bad.map_or(Ok(()), |index| Err(self.refuse(&row, index, Fault::NotUnicode)))
        })
    }

    /// A last row labelled as a total, whose number is indeed the sum, may not be meant as data.
    fn refuse_totals(&self, last: &Row<'_>, values: &[Value]) -> Result<(), CsvError> {
        let (Some(label), Some((total, above @ [_, ..]))) =
            (totals_label(last), values.split_last())
        else {
            return Ok(());
        };
        let is_sum = |column: &Column<'_>| {
            let sum: f64 = above.iter().filter_map(|row| row.get(column.name).as_float()).sum();
            total.get(column.name).as_float().is_some_and(|total| (total - sum).abs() < 0.01)
        };
        if self.header.columns.iter().any(is_sum) {
            return Err(self.refuse(last, label, Fault::TotalsRow));
        }
        Ok(())
    }

    fn refuse(&self, row: &Row<'_>, index: usize, fault: Fault) -> CsvError {
        let excerpt = match row.cells.get(index).filter(|cell| !cell.is_empty()) {
            Some(cell) if cell.chars().nth(EXCERPT_CHARS).is_some() => {
                text!("`{cell:.EXCERPT_CHARS$}…`")
            }
            Some(cell) => text!("`{cell}`"),
            None => "an empty cell".into(),
        };
        CsvError::Cell {
            row: row.number,
            column: self.header.title(index),
            excerpt,
            fault: Box::new(fault),
        }
    }
}

/// The position of a cell such as `Total:`.
fn totals_label(row: &Row<'_>) -> Option<usize> {
    let labels = ["total", "totals", "grandtotal", "sum"];
    let is_label = |cell: &str| {
        labels.iter().any(|label| folded(cell.trim_end_matches(':')).eq(label.chars()))
    };
    row.cells.iter().position(|cell| is_label(cell))
}

/// Numbers such as `1.234` are read on an assumption, which the rest of the file must bear out.
#[derive(Default)]
struct Marks {
    /// For each [`DecimalMark`], whether some number reads only with it.
    shown: [bool; 2],
    /// The first of each sort.
    guesses: Vec<Guess>,
}

struct Guess {
    mark: DecimalMark,
    needs_support: bool,
    error: CsvError,
}

/// An int such as `1,234` can mean only one thing, but `1,000` may be one.
fn needs_support(cell: &str) -> bool {
    cell.contains('.') || cell.contains(",000")
}

impl Marks {
    fn is_first(&self, mark: DecimalMark, cell: &str) -> bool {
        !self
            .guesses
            .iter()
            .any(|guess| guess.mark == mark && guess.needs_support == needs_support(cell))
    }

    fn check(self, separator: char) -> Result<(), CsvError> {
        // Spreadsheets separate with semicolons where the comma is the decimal mark.
        let usual = if separator == ';' { DecimalMark::Comma } else { DecimalMark::Point };
        let holds = |guess: &Guess| match self.shown {
            [false, false] => guess.mark == usual || !guess.needs_support,
            [true, false] => guess.mark == DecimalMark::Point,
            [false, true] => guess.mark == DecimalMark::Comma,
            [true, true] => false,
        };
        self.guesses
            .into_iter()
            .find(|guess| !holds(guess))
            .map_or(Ok(()), |guess| Err(guess.error))
    }
}

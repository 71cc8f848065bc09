use std::io;

use whip_ir::{Class, Value};

use super::RowFormat;

/// A spreadsheet reads a cell that starts with one of these as a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// The first line of a CSV file of this class, without its line end.
pub fn csv_header(class: &Class) -> String {
    class.fields.keys().map(AsRef::as_ref).collect::<Vec<&str>>().join(",")
}

/// Appends the rows to `out`, each line with its line end. CSV gets no header.
pub fn write_rows(
    out: &mut Vec<u8>,
    format: RowFormat,
    class: &Class,
    rows: &[Value],
) -> io::Result<()> {
    match format {
        RowFormat::Csv => {
            let mut writer = csv::Writer::from_writer(out);
            for row in rows {
                writer.write_record(class.fields.keys().map(|name| cell(row.get(name))))?;
            }
            writer.flush()
        }
        RowFormat::Json => write_line(out, &rows),
        RowFormat::Jsonl => rows.iter().try_for_each(|row| write_line(out, row)),
    }
}

fn write_line(out: &mut Vec<u8>, json: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, json)?;
    out.push(b'\n');
    Ok(())
}

fn cell(value: &Value) -> String {
    match value.as_str() {
        Some(text) if text.starts_with(FORMULA_STARTS) => format!("'{text}"),
        Some(text) => text.to_owned(),
        None if value.is_null() => String::new(),
        None => value.to_string(),
    }
}

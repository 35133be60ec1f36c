//! CSV that a spreadsheet opens as text.

use std::borrow::Cow;

/// Without it, Excel reads UTF-8 as the local code page.
pub const BYTE_ORDER_MARK: &str = "\u{FEFF}";

pub fn csv_rows<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> csv::Result<Vec<u8>> {
    // Quoted throughout, because some spreadsheets also split at a bare semicolon.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(|cell| defused(cell).into_owned()))?;
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

/// An apostrophe in front keeps a cell from being run as a formula.
fn defused(cell: &str) -> Cow<'_, str> {
    let formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if formula || cell.starts_with(['\t', '\r', '\n']) { format!("'{cell}").into() } else { cell.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text() {
        let row = ["=1+1", " @SUM(A1)", "\t-2", "a;\"b\"", "Zoë"].map(String::from);
        let text = String::from_utf8(csv_rows([row]).unwrap()).unwrap();
        assert_eq!(text, "\"'=1+1\",\"' @SUM(A1)\",\"'\t-2\",\"a;\"\"b\"\"\",\"Zoë\"\n");
    }
}

//! The quick way through rows that hold nothing unusual: numbers are parsed as the text is split.

use super::{
    Sheet,
    dialect::Dialect,
    digits::{long_number, short_number},
};
use crate::Decimal;

const UNUSED: usize = usize::MAX;

pub(super) struct Plain {
    dialect: Dialect,
    /// The decimal mark, or a byte that text never holds.
    mark: u8,
    /// Each column's place among those that are read.
    places: Vec<usize>,
    kept: usize,
}

impl Plain {
    /// `None` if the text of other columns is to be kept.
    pub fn new(dialect: Dialect, width: usize, sheet: &Sheet) -> Option<Self> {
        let mut places = vec![UNUSED; width];
        sheet.chosen.iter().enumerate().for_each(|(place, &column)| places[column] = place);
        let is_comma = dialect.decimal == Some(Decimal::Comma) && dialect.delimiter != b',';
        let mark = if dialect.point_is_safe() {
            b'.'
        } else if is_comma {
            b','
        } else {
            0xff
        };
        sheet.others.is_empty().then_some(Self { dialect, mark, places, kept: sheet.chosen.len() })
    }

    /// The count of values put in `out`, or `None` at anything that calls for the full parser.
    pub fn read(&self, text: &str, out: &mut [f64]) -> Option<usize> {
        let line = text.trim_start().split(['\n', '\r']).next()?;
        if line.len() > 9 * self.places.len() {
            let any = |bytes: &[u8]| fast_float2::parse_partial(bytes).ok().filter(|_| self.mark == b'.');
            self.rows(text, out, |bytes| long_number(bytes, self.mark).or_else(|| any(bytes)))
        } else {
            self.rows(text, out, |bytes| short_number(bytes, self.mark))
        }
    }

    #[inline(always)]
    fn rows(
        &self,
        text: &str,
        out: &mut [f64],
        number: impl Fn(&[u8]) -> Option<(f64, usize)>,
    ) -> Option<usize> {
        let (bytes, delimiter, last) = (text.as_bytes(), self.dialect.delimiter, self.places.len() - 1);
        let byte = |at: usize| bytes.get(at).copied().unwrap_or(b'\n');
        let (mut at, mut count) = (0, 0);
        loop {
            while at < bytes.len() && matches!(bytes[at], b'\n' | b'\r') {
                at += 1;
            }
            if at >= bytes.len() {
                return Some(count);
            }
            let (row, mut empty) = (out.get_mut(count..count + self.kept)?, 0);
            for (column, &place) in self.places.iter().enumerate() {
                let ends = |at: usize| {
                    if column < last { byte(at) == delimiter } else { matches!(byte(at), b'\n' | b'\r') }
                };
                match row.get_mut(place).zip(number(&bytes[at..])) {
                    Some((out, (value, length))) if ends(at + length) => {
                        (*out, at) = (value, at + length + 1)
                    }
                    _ => {
                        let (cell, end) = self.cell(text, at).filter(|cell| ends(cell.1))?;
                        if let Some(out) = row.get_mut(place) {
                            *out = if matches!(cell, "" | "NA") {
                                f64::NAN
                            } else {
                                self.dialect.number(cell)?
                            };
                        }
                        (empty, at) = (empty + usize::from(cell.trim_start().is_empty()), end + 1);
                    }
                }
            }
            if empty > last || (empty > 0 && delimiter == b' ') {
                return None;
            }
            count += self.kept;
        }
    }

    /// The cell that starts at `at`, and where it ends. Doubled quotes inside it are left doubled.
    fn cell<'a>(&self, text: &'a str, at: usize) -> Option<(&'a str, usize)> {
        let bytes = text.as_bytes();
        if bytes.get(at) != Some(&b'"') {
            let length = bytes[at..]
                .iter()
                .position(|&byte| byte == self.dialect.delimiter || matches!(byte, b'\n' | b'\r'));
            let end = length.map_or(bytes.len(), |length| at + length);
            return Some((&text[at..end], end));
        }
        let mut end = at;
        while bytes.get(end) == Some(&b'"') {
            end += 2 + memchr::memchr(b'"', &bytes[end + 1..])?;
        }
        Some((&text[at + 1..end - 1], end))
    }
}

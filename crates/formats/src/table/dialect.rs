//! How a text table parts its cells and spells its numbers.

use crate::{Decimal, ReadOptions, error::Parsed};

/// A dash is not among them, since accountants write it for zero.
const MISSING: [&str; 11] = ["", "na", "n/a", "#n/a", "<na>", "null", "#null!", "none", "missing", "?", "."];

/// In the order of `Delimiter`, which is that of preference. Commas come late, since they also turn up inside numbers.
const DELIMITERS: [u8; 5] = *b"\t;|, ";

/// The layout is judged from this many records.
const PREVIEW: usize = 200;

impl Decimal {
    /// A number with this mark, whose thousands may be grouped.
    fn read(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (negative, size) =
            cell.strip_prefix(['-', '\u{2212}']).map_or((false, cell), |size| (true, size));
        let (whole, fraction) = size.split_once(mark).unwrap_or((size, ""));
        let mut groups = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}']);
        let (mut plain, lead) = ([0; 400], groups.next()?);
        let can_group = (1..=3).contains(&lead.len()) && !lead.starts_with('0');
        let mut length = 0;
        let mut push = |text: &str| {
            plain.get_mut(length..length + text.len())?.copy_from_slice(text.as_bytes());
            length += text.len();
            Some(())
        };
        push(if negative { "-" } else { "" })?;
        push(lead)?;
        groups.try_for_each(|group| {
            push(group)
                .filter(|()| can_group && group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()))
        })?;
        if whole.len() < size.len() {
            push(".")?;
            push(fraction)?;
        }
        fast_float2::parse(&plain[..length]).ok()
    }
}

/// One record near the top of the file.
pub(super) struct Record {
    /// Where it starts in the text.
    pub offset: usize,
    pub cells: Vec<String>,
}

impl Record {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// The lower median.
pub(super) fn typical<T: Ord + Copy + Default>(values: impl Iterator<Item = T>) -> T {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or_default()
}

/// The upper median, since titles and headers are more often too short than too long.
pub(super) fn usual_width<'a>(records: impl Iterator<Item = &'a Record>) -> usize {
    typical(records.map(|record| std::cmp::Reverse(record.cells.len()))).0
}

/// Without the spaces around it, or quotes that a space hid from the CSV parser.
pub(super) fn tidy(cell: &str) -> &str {
    let bare = cell.trim();
    bare.strip_prefix('"')
        .and_then(|inner| inner.strip_suffix('"'))
        .filter(|_| cell.starts_with(' '))
        .unwrap_or(bare)
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// `None` if nothing in the preview tells.
    pub decimal: Option<Decimal>,
}

impl Dialect {
    /// The dialect under which the top of `text` is the most even table of numbers, and those records.
    pub fn of(text: &str, options: &ReadOptions) -> Parsed<(Self, Vec<Record>)> {
        let judge = |delimiter: u8| -> Parsed<_> {
            let preview = Self { delimiter, decimal: None }.preview(text)?;
            let (mut numbers, mut lean) = (0, 0);
            for cell in preview.iter().flat_map(|record| &record.cells) {
                let [point, comma] = [Decimal::Point, Decimal::Comma].map(|mark| mark.read(cell).is_some());
                numbers += usize::from(point || comma);
                lean += i64::from(point) - i64::from(comma);
            }
            let evident = (lean != 0).then_some(if lean > 0 { Decimal::Point } else { Decimal::Comma });
            let width = usual_width(preview.iter());
            let even = preview
                .iter()
                .filter(|record| record.cells.len() == width && width > 1 && numbers > 0)
                .count();
            Ok((
                (even as f64 / preview.len().max(1) as f64, numbers),
                Self { delimiter, decimal: options.decimal.or(evident) },
                preview,
            ))
        };
        let possible = DELIMITERS.into_iter().filter(|&delimiter| {
            delimiter != b',' || options.decimal != Some(Decimal::Comma) || text.contains('"')
        });
        let choices: Vec<u8> =
            options.delimiter.map_or(possible.collect(), |given| vec![DELIMITERS[given as usize]]);
        let mut best = judge(choices[0])?;
        for &delimiter in &choices[1..] {
            best = Some(judge(delimiter)?).filter(|other| other.0 > best.0).unwrap_or(best);
        }
        Ok((best.1, best.2))
    }

    pub fn preview(self, text: &str) -> Parsed<Vec<Record>> {
        const ENOUGH_TEXT: usize = 1 << 20;
        let mut records = Vec::new();
        self.each_record(text, |offset, cells| {
            let record = Record { offset, cells: cells.iter().map(|cell| tidy(cell).into()).collect() };
            if record.filled() > 0 {
                records.push(record);
            }
            Ok(records.len() < PREVIEW && (offset < ENOUGH_TEXT || records.len() < 5))
        })?;
        Ok(records)
    }

    /// Gives `visit` the offset and cells of each line that is not empty, until it returns false.
    pub fn each_record(
        self,
        text: &str,

        mut visit: impl FnMut(usize, &[&str]) -> Parsed<bool>,
    ) -> Parsed<()> {
        let counts = |cell: &&str| self.delimiter != b' ' || !cell.is_empty();
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut record = csv::StringRecord::new();
        while reader.read_record(&mut record)? {
            let before = record.position().map_or(0, |position| position.byte() as usize);
            let offset = text.len() - text[before..].trim_start_matches(['\n', '\r']).len();
            let cells: Vec<&str> = record.iter().filter(counts).collect();
            if !cells.is_empty() && !visit(offset, &cells)? {
                break;
            }
        }
        Ok(())
    }

    /// Semicolons go with decimal commas, so beside them 1.234 might be a whole number.
    pub fn point_is_safe(self) -> bool {
        self.decimal.map_or(self.delimiter != b';', |mark| mark == Decimal::Point)
    }

    /// The cell's value. `None` if it has none, or a different one under each decimal mark.
    #[inline]
    pub fn number(self, cell: &str) -> Option<f64> {
        let point_is_safe = self.point_is_safe();
        if (point_is_safe || !cell.contains('.'))
            && let Ok(value) = fast_float2::parse(cell)
        {
            return Some(value);
        }
        self.unusual_number(tidy(cell), point_is_safe)
    }

    fn unusual_number(self, cell: &str, point_is_safe: bool) -> Option<f64> {
        let number = match self.decimal {
            Some(mark) => mark.read(cell),
            None => match [Decimal::Point, Decimal::Comma].map(|mark| mark.read(cell)) {
                [Some(point), Some(comma)] => Some(point)
                    .filter(|_| point.total_cmp(&comma).is_eq() || (point_is_safe && !cell.contains(','))),
                [point, comma] => point.or(comma),
            },
        };
        let is = |word: &str| cell.eq_ignore_ascii_case(word);
        number
            .or_else(|| MISSING.into_iter().any(is).then_some(f64::NAN))
            .or_else(|| ["false", "true"].into_iter().position(is).map(|truth| truth as f64))
    }

    /// Whether a cell is a number under some decimal mark, even if not under this dialect.
    pub fn could_be_number(cell: &str) -> bool {
        [Decimal::Point, Decimal::Comma].iter().any(|mark| mark.read(cell).is_some())
    }

    pub fn is_word(self, cell: &str) -> bool {
        self.number(cell).is_none() && !Self::could_be_number(cell)
    }

    pub fn words(self, record: &Record) -> usize {
        record.cells.iter().filter(|cell| self.is_word(cell)).count()
    }

    pub fn numbers(self, record: &Record) -> usize {
        record.cells.iter().filter(|cell| Self::could_be_number(cell)).count()
    }
}

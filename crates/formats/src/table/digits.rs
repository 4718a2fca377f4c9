//! Plain decimal numbers, correctly rounded and eight digits at a time.
//!
//! A general parser loops over digits, and spends most of its time mispredicting where they end. Each
//! function gives the number at the start of some text and its length, or `None` if it is not so plain.

const ONES: u64 = u64::from_le_bytes([1; 8]);

const fn powers<const N: usize>(base: u64) -> [u64; N] {
    let (mut powers, mut index) = ([1; N], 1);
    while index < N {
        powers[index] = powers[index - 1] * base;
        index += 1;
    }
    powers
}

const TENS: [u64; 9] = powers(10);
const FIVES: [u64; 25] = powers(5);

/// The values of eight characters as digits, and the top bit of each that is not one.
#[inline(always)]
fn word(text: &[u8]) -> Option<(u64, u64)> {
    let digits = u64::from_le_bytes(*text.first_chunk()?) ^ (ONES * 0x30);
    Some((digits, (((digits & (ONES * 0x7f)) + ONES * 0x76) | digits) & (ONES * 0x80)))
}

/// The number that the first `count` digits of a word spell.
#[inline(always)]
fn value(digits: u64, count: usize) -> u64 {
    let mut value = digits << (32 - 4 * count) << (32 - 4 * count);
    for (shift, factor, mask) in
        [(8, 10, 0x00ff_00ff_00ff_00ff), (16, 100, 0x0000_ffff_0000_ffff), (32, 10_000, 0xffff_ffff)]
    {
        value = value.wrapping_mul(factor).wrapping_add(value >> shift) & mask;
    }
    value
}

#[inline(always)]
fn signed(size: f64, negative: usize) -> f64 {
    f64::from_bits(size.to_bits() | (negative as u64) << 63)
}

/// For up to 8 characters after the sign.
#[inline(always)]
pub(super) fn short_number(bytes: &[u8], mark: u8) -> Option<(f64, usize)> {
    let negative = usize::from(bytes.first() == Some(&b'-'));
    let text = bytes.get(negative..)?.first_chunk::<9>()?;
    let (digits, others) = word(text)?;
    let whole = others.trailing_zeros() as usize / 8;
    let has_mark = whole < 8 && text[whole] == mark;
    let length = if has_mark { (others & (others - 1)).trailing_zeros() as usize / 8 } else { whole };
    let (count, below) =
        (length - usize::from(has_mark), (1_u64 << (4 * whole) << (4 * whole)).wrapping_sub(1));
    // Both are exact, so their quotient is correctly rounded.
    let size = value((digits & below) | ((digits >> 8) & !below), count) as i64 as f64
        / TENS[count - whole] as i64 as f64;
    (count > 0).then_some((signed(size, negative), negative + length))
}

/// For up to 7 digits, the mark, and up to 23 more that all fit in 64 bits.
#[inline(always)]
pub(super) fn long_number(bytes: &[u8], mark: u8) -> Option<(f64, usize)> {
    let negative = usize::from(bytes.first() == Some(&b'-'));
    let text = bytes.get(negative..)?.first_chunk::<40>()?;
    let (digits, others) = word(text)?;
    let whole = others.trailing_zeros() as usize / 8;
    let (mut all, mut places, mut overflowed) = (value(digits, whole), 0, false);
    for part in 0..3 {
        let (digits, others) = word(&text[whole + 1 + 8 * part..])?;
        let count = others.trailing_zeros() as usize / 8 * usize::from(places == 8 * part);
        let wide = u128::from(all) * u128::from(TENS[count]) + u128::from(value(digits, count));
        (all, places, overflowed) = (wide as u64, places + count, overflowed | (wide >> 64 != 0));
    }
    if overflowed || text[whole] != mark || all == 0 || text[whole + 1 + places] | 0x20 == b'e' {
        return None;
    }
    // all / 10^places is all / 5^places, halved that often. A quotient of over 60 bits, with a last bit that
    // tells of any remainder, rounds as the exact one would.
    let (top, bottom) = (all.leading_zeros(), FIVES[places].leading_zeros());
    let (dividend, divisor) = (u128::from(all << top) << 62, u128::from(FIVES[places] << bottom));
    let quotient = (dividend / divisor) as u64;
    let sticky = quotient | u64::from(u128::from(quotient) * divisor != dividend);
    let scale = f64::from_bits(u64::from(1023 + bottom - top - 62 - places as u32) << 52);
    Some((signed(sticky as i64 as f64 * scale, negative), negative + whole + 1 + places))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_those_of_the_standard_library() {
        let (mut state, mut counts) = (1_u64, [0, 0]);
        for _ in 0..300_000 {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let value = (state as i64 as f64) / 10_f64.powi(12 + ((state >> 20) % 14) as i32);
            let text = format!("{value:.*}", (state >> 32) as usize % 22);
            for (parse, count) in [short_number, long_number].into_iter().zip(&mut counts) {
                if let Some((parsed, _)) =
                    parse(format!("{text:,<64}").as_bytes(), b'.').filter(|found| found.1 == text.len())
                {
                    assert_eq!(parsed.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
                    *count += 1;
                }
            }
        }
        assert!(counts[0] > 50_000 && counts[1] > 200_000, "{counts:?}");
    }
}

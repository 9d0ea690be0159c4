//! JSON numbers that an `f64` would round. A `Value` carries each as a string with a prefix.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use scylla_ser::Value;

use crate::document::children_mut;

/// It is random, so that no string of a save has it.
static PREFIX: LazyLock<String> = LazyLock::new(|| format!("{:016x}", RandomState::new().hash_one(0)));

/// The numbers of a JSON text that are not integers of up to 128 bits.
fn floats(json: &[u8]) -> impl Iterator<Item = &str> {
    let mut rest = json;
    std::iter::from_fn(move || {
        loop {
            rest = &rest[rest.iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9'))?..];
            if rest[0] == b'"' {
                let mut end = 1;
                while *rest.get(end)? != b'"' {
                    end += if rest[end] == b'\\' { 2 } else { 1 };
                }
                rest = &rest[end + 1..];
                continue;
            }
            let is_part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
            let number = str::from_utf8(rest.split_off(..rest.iter().take_while(is_part).count())?).ok()?;
            if number == "-0" || (number.parse::<i128>().is_err() && number.parse::<u128>().is_err()) {
                return Some(number);
            }
        }
    })
}

/// The sign, the significant digits and the power of ten, which all spellings of a number share.
fn normalized(number: &str) -> (bool, String, i128) {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let point = mantissa.find('.').unwrap_or(mantissa.len());
    let first = mantissa.find(['1', '2', '3', '4', '5', '6', '7', '8', '9']);
    let shift = first.map(|first| point as i128 - first as i128 + i128::from(first > point));
    let power = shift.map_or(0, |shift| shift.saturating_add(exponent.parse().unwrap_or(i128::MIN)));
    (number.starts_with('-'), mantissa.replace(['-', '.'], "").trim_matches('0').into(), power)
}

fn is_rounded(number: &str) -> bool {
    if number.len() <= 15 && !number.contains(['e', 'E']) {
        return false;
    }
    // Printers differ where two shortest spellings are equally near.
    number.parse::<f64>().is_ok_and(|float| {
        let shortest = serde_json::to_string(&float).unwrap_or_default();
        shortest != number
            && [shortest, format!("{float:e}")].iter().all(|kept| normalized(kept) != normalized(number))
    })
}

/// The float that a number spells, if it is one printed with up to 17 digits, as C and .NET do.
fn printed_float(number: &str) -> Option<f64> {
    let (float, exact): (f64, _) = (number.parse().ok()?, normalized(number));
    let decimals = exact.1.len().clamp(1, 17) - 1;
    (normalized(&format!("{float:.decimals$e}")) == exact).then_some(float)
}

/// The first number of a JSON text that binary cannot hold.
pub fn first_rounded(json: &[u8]) -> Option<&str> {
    floats(json).find(|number| is_rounded(number) && printed_float(number).is_none())
}

/// Puts the digits of such numbers back into `value`, which was read from `json`.
pub fn keep(value: &mut Value, json: &[u8]) {
    if floats(json).any(is_rounded) {
        keep_next(value, &mut floats(json));
    }
}

fn keep_next<'a>(value: &mut Value, floats: &mut impl Iterator<Item = &'a str>) {
    let Some(float) = value.as_number().filter(|number| number.is_float()) else {
        return children_mut(value).for_each(|child| keep_next(child, floats));
    };
    if let Some(number) = floats.find(|number| number.parse() == Ok(float.as_f64()))
        && is_rounded(number)
    {
        *value = format!("{}{number}", *PREFIX).into();
    }
}

/// What to compare a string by, if it carries a number.
pub fn carried(text: &str) -> Option<(bool, String, i128)> {
    text.strip_prefix(&*PREFIX).map(normalized)
}

/// The float that stands for a carried number in binary, if any does.
pub fn carried_float(text: &str) -> Option<f64> {
    printed_float(text.strip_prefix(&*PREFIX)?)
}

/// Turns the strings that carry numbers back into numbers.
pub fn restore(json: &str) -> String {
    let opening = format!("\"{}", *PREFIX);
    let mut parts = json.split(&opening);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |json, part| json + &part.replacen('"', "", 1))
}

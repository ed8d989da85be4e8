//! What Atlas takes for each primitive type.

use super::types::ValueType;
use crate::json::{Kind, Node};

impl ValueType {
    /// For a primitive type that does not take `value`: what it takes, in words.
    pub(super) fn wanted_instead_of(&self, value: Node<'_, '_>) -> Option<String> {
        let (is_number, text) = (value.kind() == Kind::Number, value.text());
        let text = text.as_deref();
        let (is_valid, wanted) = match self {
            Self::Boolean => {
                let is_word = |text: &str| text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
                (value.kind() == Kind::Bool || text.is_some_and(is_word), "true or false")
            }
            Self::Integer(bits) => {
                let bound = 1i128 << (bits - 1);
                let cut = |text: &str| text.parse::<f64>().ok().filter(|_| is_number).map(|number| number as i128);
                let number = text.and_then(|text| text.parse().ok().or_else(|| cut(text)));
                let is_valid = number.is_some_and(|number| (-bound..bound).contains(&number));
                return (!is_valid).then(|| format!("a whole number from {} to {}", -bound, bound - 1));
            }
            Self::Float => {
                (text.and_then(java_double).is_some_and(|it| !(it as f32).is_infinite()), "a number that fits a float")
            }
            Self::Double => (text.and_then(java_double).is_some_and(|it| !it.is_infinite()), "a number"),
            Self::BigNumber => (text.is_some_and(is_decimal), "a number"),
            Self::Date => (
                is_number || text.is_some_and(|text| text.is_empty() || text.parse::<i64>().is_ok() || is_date(text)),
                "milliseconds since 1970, or a time written exactly as 2026-01-01T00:00:00.000Z",
            ),
            _ => return None,
        };
        (!is_valid).then(|| wanted.into())
    }
}

/// Java allows space around it, and a letter for its type after it.
fn java_double(text: &str) -> Option<f64> {
    let text = text.trim();
    match text.trim_start_matches(['+', '-']) {
        "NaN" => Some(f64::NAN),
        hex if hex.starts_with("0x") && hex.contains('p') => Some(0.0),
        _ => Some(text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text)).filter(|it| is_decimal(it))?.parse().ok(),
    }
}

fn is_decimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte)) && text.parse::<f64>().is_ok()
}

/// Java reads the pattern leniently: a number may have any digits and a sign, and anything may follow the `Z`.
fn is_date(text: &str) -> bool {
    let after_number = |text: &'_ str, separator: char| -> Option<usize> {
        let digits = text.trim_start_matches([' ', '\t']);
        let digits = digits.strip_prefix('-').unwrap_or(digits);
        let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        (rest.len() < digits.len() && rest.starts_with(separator)).then(|| text.len() - rest.len() + 1)
    };
    "--T::.Z".chars().try_fold(text, |rest, separator| rest.get(after_number(rest, separator)?..)).is_some()
}

//! What Atlas takes for each primitive type, and what it makes of it.

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Span};

use super::types::ValueType;
use crate::Value;
use crate::json::{Document, Kind, Node};

impl ValueType {
    /// For a primitive type that does not take `value`: what it takes, in words.
    pub(super) fn wanted_instead_of(&self, value: Node<'_, '_>) -> Option<String> {
        let is_number = value.kind() == Kind::Number;
        let text = value.text();
        let text = text.as_deref();
        match self {
            Self::Boolean => {
                let is_valid = value.kind() == Kind::Bool || text.is_some_and(is_boolean_text);
                (!is_valid).then(|| "true or false".into())
            }
            Self::Integer(bits) => {
                let bound = 1i128 << (bits - 1);
                // Java cuts the fraction off a number, but not off text.
                let number =
                    if is_number { text.and_then(whole_part) } else { text.and_then(|text| text.parse().ok()) };
                let is_valid = number.is_some_and(|number| (-bound..bound).contains(&number));
                (!is_valid).then(|| format!("a whole number from {} to {}", -bound, bound - 1))
            }
            Self::Float => {
                let is_valid = text.and_then(java_double).is_some_and(|number| !(number as f32).is_infinite());
                (!is_valid).then(|| "a number that fits a float".into())
            }
            Self::Double => {
                let is_valid = text.and_then(java_double).is_some_and(|number| !number.is_infinite());
                (!is_valid).then(|| "a number".into())
            }
            Self::BigNumber => {
                let is_valid = text.is_some_and(is_decimal);
                (!is_valid).then(|| "a number".into())
            }
            Self::Date => {
                let is_valid = is_number || text.is_some_and(is_date_text);
                (!is_valid)
                    .then(|| "milliseconds since 1970, or a time written exactly as 2026-01-01T00:00:00.000Z".into())
            }
            _ => None,
        }
    }
}

fn is_boolean_text(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

fn is_date_text(text: &str) -> bool {
    text.is_empty() || text.parse::<i64>().is_ok() || date_fields(text).is_some()
}

/// The number without its fraction.
fn whole_part(text: &str) -> Option<i128> {
    match text.parse() {
        Ok(whole) => Some(whole),
        Err(_) => text.parse::<f64>().ok().map(|number| number as i128),
    }
}

/// Reads a number as Java does, which allows space around it, and a letter for its type after it.
pub(crate) fn java_double(text: &str) -> Option<f64> {
    let text = text.trim();
    match text.trim_start_matches(['+', '-']) {
        "NaN" => Some(f64::NAN),
        hex if hex.starts_with("0x") && hex.contains('p') => Some(0.0),
        _ => {
            let number = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
            if is_decimal(number) { number.parse().ok() } else { None }
        }
    }
}

fn is_decimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte)) && text.parse::<f64>().is_ok()
}

/// Java reads the pattern leniently: a number may have any digits and a sign, and anything may follow the `Z`.
fn date_fields(mut text: &str) -> Option<[&str; 7]> {
    let mut fields = [""; 7];
    for (field, separator) in fields.iter_mut().zip("--T::.Z".chars()) {
        text = text.trim_start_matches([' ', '\t']);
        let digits = text.strip_prefix('-').unwrap_or(text);
        let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        if rest.len() == digits.len() {
            return None;
        }
        *field = &text[..text.len() - rest.len()];
        text = rest.strip_prefix(separator)?;
    }
    Some(fields)
}

/// A field that is out of its range carries over, so month 13 is the next January.
pub(crate) fn java_date_ms(text: &str) -> Option<i64> {
    let mut numbers = [0_i64; 7];
    for (number, field) in numbers.iter_mut().zip(date_fields(text)?) {
        *number = field.parse::<i32>().ok()?.into();
    }
    let [year, month, day, hours, minutes, seconds, millis] = numbers;
    let new_year = Date::new(year.try_into().ok()?, 1, 1).ok()?;
    let first_of_month = new_year.checked_add(Span::new().try_months(month - 1).ok()?).ok()?;
    let seconds = (((day - 1) * 24 + hours) * 60 + minutes) * 60 + seconds;
    let start = Offset::UTC.to_timestamp(first_of_month.into()).ok()?;
    Some(start.checked_add(SignedDuration::from_millis(seconds * 1000 + millis)).ok()?.as_millisecond())
}

/// What Atlas stores for a value of a boolean, a number or a date, or `None` if it refuses the value.
pub fn stored_primitive(type_name: &str, value: &Value) -> Option<Value> {
    let value_type = ValueType::parse(type_name, 1);
    let json = value.to_string();
    let document = Document::parse(json.as_bytes()).ok()?;
    if value_type.wanted_instead_of(document.root()).is_some() {
        return None;
    }
    let text = value.as_str().unwrap_or(&json);
    let whole = || whole_part(text)?.to_string().parse().ok();
    match value_type {
        ValueType::Boolean => Some(text.eq_ignore_ascii_case("true").into()),
        ValueType::Date if text.is_empty() => Some(Value::Null),
        ValueType::Date if date_fields(text).is_some() => Some(java_date_ms(text).into()),
        ValueType::Date | ValueType::Integer(_) => whole(),
        ValueType::BigNumber if type_name == "biginteger" => whole(),
        ValueType::Float | ValueType::Double | ValueType::BigNumber => match text.parse() {
            Ok(number @ Value::Number(_)) => Some(number),
            _ => java_double(text).map(Value::from),
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_primitive_is_stored_as_java_reads_it() {
        for (type_name, given, stored) in [
            ("float", r#""1.5f""#, Some("1.5")),
            ("double", r#""Infinity""#, None),
            ("int", "7.9", Some("7")),
            ("int", r#""7.9""#, None),
            ("int", r#"" 1""#, None),
            ("byte", "128", None),
            ("boolean", r#""TRUE""#, Some("true")),
            ("boolean", r#""""#, None),
            ("date", r#""1970-13-01T00:00:01.002Z and so on""#, Some("31536001002")),
            ("date", r#""1970-01-01T00:00:00Z""#, None),
            ("date", r#""""#, Some("null")),
        ] {
            let made = stored_primitive(type_name, &given.parse().unwrap());
            assert_eq!(made.map(|value| value.to_string()).as_deref(), stored, "{given} as {type_name}");
        }
    }
}

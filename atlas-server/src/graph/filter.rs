//! The conditions of a search.

use std::cmp::Ordering;

use atlas_model::catalog::Filter;
use atlas_model::{Object, Value};

use crate::fault::{BAD_REQUEST, NOT_IMPLEMENTED, Result, refuse};
use crate::json::{items, plain};

pub fn matches(filter: &Filter, attributes: &Object) -> Result<bool> {
    let Some(name) = &filter.attribute_name else {
        let results = filter.criterion.iter().map(|inner| matches(inner, attributes)).collect::<Result<Vec<_>>>()?;
        let is_or = filter.condition.as_deref() == Some("OR");
        return Ok(if is_or { results.contains(&true) } else { !results.contains(&false) });
    };
    let value = attributes.get(name).unwrap_or(&Value::Null);
    let wanted = filter.attribute_value.as_deref().unwrap_or_default();
    let any = |test: &dyn Fn(&Value) -> bool| items(value).iter().any(test);
    let is = |orders: &[Ordering]| any(&|item| orders.contains(&compare(item, wanted)));
    let has = |test: fn(&str, &str) -> bool| any(&|item| test(&plain(item).to_lowercase(), &wanted.to_lowercase()));
    let operator = filter.operator.as_deref().unwrap_or_default();
    Ok(match operator.to_lowercase().replace('_', "").as_str() {
        "eq" | "=" => is(&[Ordering::Equal]),
        "neq" | "!=" => !is(&[Ordering::Equal]),
        "lt" | "<" => is(&[Ordering::Less]),
        "gt" | ">" => is(&[Ordering::Greater]),
        "lte" | "<=" => is(&[Ordering::Less, Ordering::Equal]),
        "gte" | ">=" => is(&[Ordering::Greater, Ordering::Equal]),
        "startswith" | "beginswith" => has(|text, part| text.starts_with(part)),
        "endswith" => has(|text, part| text.ends_with(part)),
        "contains" => has(|text, part| text.contains(part)),
        "notcontains" => !has(|text, part| text.contains(part)),
        "isnull" => *value == Value::Null,
        "notnull" => *value != Value::Null,
        "notempty" => any(&|item| !plain(item).is_empty()),
        "in" | "like" | "containsany" | "containsall" | "timerange" => {
            refuse!(NOT_IMPLEMENTED, "the reference server does not have the operator {operator}");
        }
        _ => refuse!(BAD_REQUEST, "Invalid operator specified for attribute: {name}"),
    })
}

/// As numbers if both are, and else as text.
pub fn compare(value: &Value, other: &str) -> Ordering {
    match (value, other.parse::<f64>()) {
        (Value::Number(number), Ok(other)) => {
            number.as_str().parse::<f64>().map_or(Ordering::Less, |number| number.total_cmp(&other))
        }
        _ => plain(value).as_str().cmp(other),
    }
}

//! Hive's spelling of Spark's and Trino's column types, so that a type does not change with each engine.

const MAX_DEPTH: usize = 32;

/// The type of a field whose parts are given as fields of their own, each with its name and type.
pub fn nested_type(kind: &str, parts: &[(&str, &str)]) -> String {
    if parts.is_empty() || !matches!(kind, "struct" | "array" | "map") {
        return kind.into();
    }
    let part = |(name, data_type): &(&str, &str)| {
        let data_type = hive_type(data_type).unwrap_or_else(|| (*data_type).into());
        if kind == "struct" { format!("{name}:{data_type}") } else { data_type }
    };
    format!("{kind}<{}>", parts.iter().map(part).collect::<Vec<_>>().join(","))
}

/// `None` if it is not a whole type, as a bare `struct` is not.
pub fn hive_type(data_type: &str) -> Option<String> {
    translate(data_type, MAX_DEPTH)
}

fn translate(data_type: &str, depth: usize) -> Option<String> {
    let (data_type, depth) = (data_type.trim(), depth.checked_sub(1)?);
    let split = data_type.strip_suffix([')', '>']).and_then(|start| start.split_once(['(', '<']));
    let (kind, inner) = split.unwrap_or((data_type, ""));
    let (kind, parts) = match (kind.to_lowercase().as_str(), inner) {
        ("" | "struct" | "row" | "array" | "map", "") => return None,
        ("byte", _) => return Some("tinyint".into()),
        ("short", _) => return Some("smallint".into()),
        ("integer", _) => return Some("int".into()),
        ("long", _) => return Some("bigint".into()),
        ("real", _) => return Some("float".into()),
        ("varchar", "") => return Some("string".into()),
        ("varbinary", _) => return Some("binary".into()),
        ("timestamp", _) => return Some("timestamp".into()),
        ("decimal", _) => return Some(data_type.replace(' ', "")),
        ("array", _) => ("array", vec![translate(inner, depth)]),
        ("map", _) => ("map", parts(inner).map(|part| translate(part, depth)).collect()),
        ("struct" | "row", _) => {
            let member = |part: &str| {
                let (name, data_type) = part.trim().split_once([' ', ':'])?;
                Some(format!("{}:{}", name.trim_matches('"'), translate(data_type, depth)?))
            };
            ("struct", parts(inner).map(member).collect())
        }
        _ => return Some(data_type.into()),
    };
    Some(format!("{kind}<{}>", parts.into_iter().collect::<Option<Vec<_>>>()?.join(",")))
}

/// Splits at the commas that are in no brackets.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_i64;
    text.split(move |character| {
        depth += i64::from(matches!(character, '(' | '<')) - i64::from(matches!(character, ')' | '>'));
        character == ',' && depth == 0
    })
}

#[test]
fn other_engines_types_are_spelt_as_hive_does() {
    for (given, spelt) in [
        ("array(varchar)", Some("array<string>")),
        ("map(varchar(3), array(decimal(10, 2)))", Some("map<varchar(3),array<decimal(10,2)>>")),
        (r#"row(id integer, "at" timestamp(3))"#, Some("struct<id:int,at:timestamp>")),
        ("struct<a:long,b:map<string,integer>>", Some("struct<a:bigint,b:map<string,int>>")),
        ("struct", None),
        ("array<struct>", None),
        ("", None),
    ] {
        assert_eq!(hive_type(given).as_deref(), spelt, "{given}");
    }
}

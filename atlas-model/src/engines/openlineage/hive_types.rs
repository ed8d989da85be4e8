//! Hive's spelling of Spark's and Trino's column types, so that a type does not change with each engine.

const MAX_DEPTH: usize = 32;

/// The type of a field whose parts are given as fields of their own, each with its name and type.
pub(crate) fn nested_type(kind: &str, parts: &[(&str, &str)]) -> String {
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
pub(crate) fn hive_type(data_type: &str) -> Option<String> {
    translate(data_type, MAX_DEPTH)
}

fn translate(data_type: &str, depth_left: usize) -> Option<String> {
    let depth_left = depth_left.checked_sub(1)?;
    let data_type = data_type.trim();
    let split = data_type.strip_suffix([')', '>']).and_then(|start| start.split_once(['(', '<']));
    let (kind, inner) = split.unwrap_or((data_type, ""));
    let translated = match kind.to_lowercase().as_str() {
        "" | "struct" | "row" | "array" | "map" if inner.is_empty() => return None,
        "byte" => "tinyint".into(),
        "short" => "smallint".into(),
        "integer" => "int".into(),
        "long" => "bigint".into(),
        "real" => "float".into(),
        "varchar" if inner.is_empty() => "string".into(),
        "varbinary" => "binary".into(),
        "timestamp" => "timestamp".into(),
        "decimal" => data_type.replace(' ', ""),
        "array" => format!("array<{}>", translate(inner, depth_left)?),
        "map" => {
            let types: Option<Vec<_>> = parts(inner).map(|part| translate(part, depth_left)).collect();
            format!("map<{}>", types?.join(","))
        }
        "struct" | "row" => {
            let members: Option<Vec<_>> = parts(inner).map(|part| translate_member(part, depth_left)).collect();
            format!("struct<{}>", members?.join(","))
        }
        _ => data_type.into(),
    };
    Some(translated)
}

/// From `name type` or `name:type`.
fn translate_member(member: &str, depth_left: usize) -> Option<String> {
    let (name, data_type) = member.trim().split_once([' ', ':'])?;
    Some(format!("{}:{}", name.trim_matches('"'), translate(data_type, depth_left)?))
}

/// Splits at the commas that are in no brackets.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_i64;
    text.split(move |character| {
        match character {
            '(' | '<' => depth += 1,
            ')' | '>' => depth -= 1,
            _ => {}
        }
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

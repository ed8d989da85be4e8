//! The syntax of `sasl.jaas.config`. No error quotes the text, which holds secrets.

type Options = Vec<(String, String)>;

/// The module's class, and its options.
pub fn parse(text: &str) -> Result<(String, Options), &'static str> {
    // Some templates put the whole in quotes.
    let whole = text.trim().strip_prefix(['"', '\'']).and_then(|text| text.strip_suffix(['"', '\'']));
    let (mut rest, mut options) = (whole.unwrap_or(text), Vec::new());
    let (module, flag) = (word(&mut rest), word(&mut rest).to_ascii_lowercase());
    if !matches!(flag.as_str(), "required" | "requisite" | "sufficient" | "optional") {
        return Err("must start with a login module's class and `required`");
    }
    while !rest.trim_start().is_empty() && !rest.trim_start().starts_with(';') {
        let name = word(&mut rest);
        rest = rest
            .trim_start()
            .strip_prefix('=')
            .filter(|_| !name.is_empty())
            .ok_or("has an option that is not name=\"value\"")?
            .trim_start();
        options.push((name.into(), value(&mut rest)?));
    }
    Ok((module.into(), options))
}

fn word<'a>(rest: &mut &'a str) -> &'a str {
    let text = rest.trim_start();
    let found;
    (found, *rest) =
        text.split_at(text.find(|c: char| c.is_whitespace() || c == '=' || c == ';').unwrap_or(text.len()));
    found
}

fn value(rest: &mut &str) -> Result<String, &'static str> {
    let (mut chars, mut value) = (rest.chars(), String::new());
    let Some(quote) = chars.next().filter(|c| matches!(c, '"' | '\'')) else { return Ok(word(rest).into()) };
    loop {
        match chars.next().ok_or("has a quote that is not closed")? {
            c if c == quote => break,
            // Any other backslash was meant as itself.
            '\\' if chars.as_str().starts_with(['"', '\'', '\\']) => value.extend(chars.next()),
            c => value.push(c),
        }
    }
    *rest = chars.as_str();
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_value_may_hold_anything() {
        let (module, options) =
            parse(r#" a.B REQUIRED user = 'a b' password="x\"y;=,\\z\d" useKeyTab=true; "#).unwrap();
        let options: Vec<_> = options.iter().map(|(name, value)| format!("{name}:{value}")).collect();
        assert_eq!((&*module, options.join("|")), ("a.B", r#"user:a b|password:x"y;=,\z\d|useKeyTab:true"#.into()));
        for bad in ["", "a.B user=x;", "a.B required user;", "a.B required =x", r#"a.B required password="x"y";"#] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}

//! The syntax of `sasl.jaas.config`. No error quotes the text, which holds secrets.

const QUOTES: [char; 2] = ['"', '\''];
const BAD_OPTION: &str = "has an option that is not name=\"value\"";

pub struct JaasEntry {
    /// The login module's class.
    pub class: String,
    /// Names and values.
    pub options: Vec<(String, String)>,
}

pub fn parse(text: &str) -> Result<JaasEntry, &'static str> {
    // Some templates put the whole in quotes.
    let unquoted = text.trim().strip_prefix(QUOTES).and_then(|text| text.strip_suffix(QUOTES));
    let mut rest = unquoted.unwrap_or(text);
    let class = take_word(&mut rest);
    let flag = take_word(&mut rest).to_ascii_lowercase();
    if !matches!(flag.as_str(), "required" | "requisite" | "sufficient" | "optional") {
        return Err("must start with a login module's class and `required`");
    }
    let mut options = Vec::new();
    while !rest.trim_start().is_empty() && !rest.trim_start().starts_with(';') {
        let name = take_word(&mut rest);
        if name.is_empty() {
            return Err(BAD_OPTION);
        }
        let after_equals = rest.trim_start().strip_prefix('=').ok_or(BAD_OPTION)?;
        rest = after_equals.trim_start();
        let value = take_value(&mut rest)?;
        options.push((name.into(), value));
    }
    Ok(JaasEntry { class: class.into(), options })
}

fn take_word<'a>(rest: &mut &'a str) -> &'a str {
    let text = rest.trim_start();
    let end = text.find(|c: char| c.is_whitespace() || c == '=' || c == ';').unwrap_or(text.len());
    let (word, after) = text.split_at(end);
    *rest = after;
    word
}

/// A word, or a text in quotes.
fn take_value(rest: &mut &str) -> Result<String, &'static str> {
    let mut chars = rest.chars();
    let Some(quote) = chars.next().filter(|c| QUOTES.contains(c)) else { return Ok(take_word(rest).into()) };
    let mut value = String::new();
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
    use super::{JaasEntry, parse};

    #[test]
    fn a_value_may_hold_anything() {
        let JaasEntry { class, options } =
            parse(r#" a.B REQUIRED user = 'a b' password="x\"y;=,\\z\d" useKeyTab=true; "#).unwrap();
        let options: Vec<_> = options.iter().map(|(name, value)| format!("{name}:{value}")).collect();
        assert_eq!((&*class, options.join("|")), ("a.B", r#"user:a b|password:x"y;=,\z\d|useKeyTab:true"#.into()));
        for bad in ["", "a.B user=x;", "a.B required user;", "a.B required =x", r#"a.B required password="x"y";"#] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}

//! Keeping logins out of the names that are made from URLs.

/// Without `user:password@`, Oracle's `user/password@`, or an option such as `password=`.
pub(crate) fn without_login(url: &str) -> String {
    let is_secret = |option: &&str| {
        let key = option.split_once('=').map(|(key, _)| key.to_lowercase()).unwrap_or_default();
        ["password", "pwd", "secret", "token"].iter().any(|word| key.contains(word))
    };
    let url = url.split_once("://").map_or(url.into(), |(scheme, rest)| format!("{scheme}://{}", skip_odd_login(rest)));
    // Teradata's options stand in the place of a path.
    let path = url.strip_prefix("jdbc:teradata://").and_then(|rest| Some(rest.split_once('/')?.1));
    let (options, separators) = path.map_or((url.as_str(), &['?', '&', ';'][..]), |path| (path, &[',']));
    let kept = options.split_inclusive(separators).filter(|option| !is_secret(option));
    let url: String = [&url[..url.len() - options.len()]].into_iter().chain(kept).collect();
    let url = url.trim_end_matches(['?', '&', ',']);
    let Some((before, after)) = url[..url.find(['?', ';']).unwrap_or(url.len())].rfind('@').map(|at| url.split_at(at))
    else {
        return url.into();
    };
    match before.split_once("://") {
        Some((scheme, _)) => format!("{scheme}://{}", &after[1..]),
        None => format!(
            "{}{after}",
            &before[..before.split('/').next().and_then(|it| it.rfind(':')).map_or(0, |colon| colon + 1)]
        ),
    }
}

/// Skips a login whose password holds a `/`, `;` or `?`, as AWS's secrets may, and so would pass for a host and a path.
/// `rest` is what follows `://`. Only a port, which is all digits, can stand where such a password does.
pub(crate) fn skip_odd_login(rest: &str) -> &str {
    let head = rest.split(['/', ';', '?', ',']).next().unwrap_or_default();
    let is_port = |text: &str| text.is_empty() || text.ends_with(']') || text.parse::<u16>().is_ok();
    let is_cut_login = !head.contains('@') && head.rsplit_once(':').is_some_and(|(_, after)| !is_port(after));
    // An option's value may hold an `@` too.
    rest.split_once('@').filter(|(login, _)| is_cut_login && !login.contains('=')).map_or(rest, |(_, place)| place)
}

/// Without the query of a signed URL, such as Azure's `?sig=…` or S3's. Any other `?` may be part of a file's name.
pub(crate) fn without_signature(uri: &str) -> &str {
    let is_signature = |(key, _): (&str, &str)| key == "sig" || key.ends_with("Signature");
    let is_signed = |query: &str| query.split('&').filter_map(|option| option.split_once('=')).any(is_signature);
    uri.split_once('?').filter(|(_, query)| is_signed(query)).map_or(uri, |(start, _)| start)
}

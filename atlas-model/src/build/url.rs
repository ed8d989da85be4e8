//! Keeping logins out of the names that are made from URLs.

/// Without `user:password@`, Oracle's `user/password@`, or an option such as `password=`.
pub(crate) fn without_login(url: &str) -> String {
    let is_secret = |option: &&str| {
        let key = option.split_once('=').map(|(key, _)| key.to_lowercase()).unwrap_or_default();
        ["password", "pwd", "secret", "token"].iter().any(|word| key.contains(word))
    };
    let url = url
        .split_once("://")
        .map_or(url.into(), |(scheme, rest)| format!("{scheme}://{}", skip_odd_login(scheme, rest)));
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
/// `rest` is what follows `://`.
pub(crate) fn skip_odd_login<'u>(scheme: &str, rest: &'u str) -> &'u str {
    let head = rest.split(['/', ';', '?', ',']).next().unwrap_or_default();
    let (Some((_, after_colon)), Some((login, place))) = (head.rsplit_once(':'), rest.split_once('@')) else {
        return rest;
    };
    let is_port = after_colon.is_empty() || after_colon.ends_with(']') || after_colon.parse::<u16>().is_ok();
    // A bucket has no port. Elsewhere the `@` may be in a path behind one, or in an option's value.
    let is_login = scheme.starts_with("s3") || !(is_port || login.contains('='));
    if is_login && !head.contains('@') { place } else { rest }
}

/// Without the query of a signed URL, such as Azure's `?sig=…` or S3's. Any other `?` may be part of a file's name.
pub(crate) fn without_signature(uri: &str) -> &str {
    let is_signature = |(key, _): (&str, &str)| key == "sig" || key.ends_with("Signature");
    let is_signed = |query: &str| query.split('&').filter_map(|option| option.split_once('=')).any(is_signature);
    uri.split_once('?').filter(|(_, query)| is_signed(query)).map_or(uri, |(start, _)| start)
}

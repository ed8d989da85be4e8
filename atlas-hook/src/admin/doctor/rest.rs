//! The steps to Atlas's REST API.

use std::sync::Arc;

use super::checks::{Checks, try_to_connect};
use crate::transport::rest::{Rest, RestSettings};

pub fn check(checks: &mut Checks, settings: &RestSettings, topic: &str) -> Option<()> {
    let place = |address| {
        reqwest::Url::parse(address)
            .ok()
            .and_then(|url| Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?)))
    };
    // Behind a proxy, this machine need not reach them itself.
    if !["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"].iter().any(|name| std::env::var_os(name).is_some()) {
        checks.reach(settings.addresses.split(',').filter_map(place).collect())?;
    }
    let mut transport = Rest::new(settings.clone(), Arc::default());
    let cause = try_to_connect(&mut transport, topic).map(|cause| cause.to_string());
    let is_tls =
        cause.as_ref().is_some_and(|why| ["certificate", "SSL", "store.file"].iter().any(|word| why.contains(word)));
    let how = if settings.addresses.contains("https:") { "the certificate is trusted" } else { "not used" };
    let tls_fix = "truststore.file must hold the issuer of the server's certificate. If the server wants a client \
                   certificate, set client.auth.enabled and keystore.file";
    checks.add("tls", cause.clone().filter(|_| is_tls).map_or(Ok(how.into()), Err), tls_fix)?;
    checks.add(
        "login",
        cause.or(transport.doubt).map_or(Ok(format!("{} accepts it", settings.mode)), Err),
        "Check atlas.rest.address, and the password, token, keytab or ticket",
    )
}

//! The steps to Atlas's REST API.

use std::sync::Arc;

use super::checks::{Checks, try_to_connect};
use crate::transport::rest::{Rest, RestSettings};

const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"];
/// A failure whose text has one of these is taken for one of TLS.
const TLS_WORDS: [&str; 3] = ["certificate", "SSL", "store.file"];
const TLS_FIX: &str = "truststore.file must hold the issuer of the server's certificate. If the server wants a client \
                       certificate, set client.auth.enabled and keystore.file";

/// `None` if a step has failed.
pub(crate) fn check(checks: &mut Checks, settings: &RestSettings, topic: &str) -> Option<()> {
    // Behind a proxy, this machine need not reach the servers itself.
    let has_proxy = PROXY_VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
    if !has_proxy {
        checks.reach(settings.addresses.split(',').filter_map(host_and_port).collect())?;
    }
    let mut transport = Rest::new(settings.clone(), Arc::default());
    let failure = try_to_connect(&mut transport, topic).map(|cause| cause.to_string());
    if let Some(why) = &failure
        && TLS_WORDS.iter().any(|word| why.contains(word))
    {
        checks.fail("tls", why.clone(), TLS_FIX);
        return None;
    }
    let tls_detail = if settings.addresses.contains("https:") { "the certificate is trusted" } else { "not used" };
    checks.pass("tls", tls_detail.into());
    if let Some(why) = failure.or(transport.probe_error) {
        checks.fail("login", why, "Check atlas.rest.address, and the password, token, keytab or ticket");
        return None;
    }
    checks.pass("login", format!("{} accepts it", settings.mode));
    Some(())
}

fn host_and_port(address: &str) -> Option<String> {
    let url = reqwest::Url::parse(address).ok()?;
    Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
}

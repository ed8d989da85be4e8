//! The TLS handshake with a broker, tried by itself, to say why it fails.

use std::path::Path;

use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{HandshakeError, SslConnector, SslConnectorBuilder, SslMethod};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::{X509, X509VerifyResult};

use super::login::KafkaLogin;
use crate::transport::socket::connect;

/// Where Debian, Red Hat, SUSE and macOS keep the certificates that they trust.
const USUAL_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Says until when the broker's certificate is valid. librdkafka says only that one "could not be verified".
pub fn handshake(address: &str, login: &KafkaLogin) -> Result<String, String> {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    let checks_name = login.keys.get("ssl.endpoint.identification.algorithm").is_none_or(|name| name != "none");
    let tls = connector(login).and_then(|connector| connector.configure()).map_err(|error| error.to_string())?;
    match tls.verify_hostname(checks_name).connect(host, connect(address)?) {
        Ok(stream) => {
            let certificate = stream.ssl().peer_certificate();
            Ok(certificate.map(|certificate| certificate.not_after().to_string()).unwrap_or_default())
        }
        Err(HandshakeError::Failure(failed)) if failed.ssl().verify_result() != X509VerifyResult::OK => {
            Err(format!("the certificate of {address} is refused: {}", failed.ssl().verify_result()))
        }
        Err(error) => Err(format!("{address}: {error}")),
    }
}

fn connector(login: &KafkaLogin) -> Result<SslConnector, ErrorStack> {
    let mut tls = SslConnector::builder(SslMethod::tls_client())?;
    set_trusted(&mut tls, login)?;
    if let Some(chain) = login.keys.get("ssl.certificate.pem")
        && let Some(key) = login.keys.get("ssl.key.pem")
    {
        set_own_certificate(&mut tls, chain, key)?;
    }
    Ok(tls.build())
}

fn set_trusted(tls: &mut SslConnectorBuilder, login: &KafkaLogin) -> Result<(), ErrorStack> {
    if let Some(trusted) = login.keys.get("ssl.ca.pem") {
        let mut store = X509StoreBuilder::new()?;
        for certificate in X509::stack_from_pem(trusted.as_bytes())? {
            store.add_cert(certificate)?;
        }
        tls.set_cert_store(store.build());
        return Ok(());
    }
    let given = login.keys.get("ssl.ca.location").map(String::as_str);
    let mut bundles = given.into_iter().chain(USUAL_BUNDLES);
    match bundles.find(|file| Path::new(file).is_file()) {
        Some(bundle) => tls.set_ca_file(bundle),
        None => Ok(()),
    }
}

fn set_own_certificate(tls: &mut SslConnectorBuilder, chain: &str, key: &str) -> Result<(), ErrorStack> {
    let mut chain = X509::stack_from_pem(chain.as_bytes())?.into_iter();
    if let Some(own) = chain.next() {
        tls.set_certificate(&own)?;
    }
    for issuer in chain {
        tls.add_extra_chain_cert(issuer)?;
    }
    // An empty password, or OpenSSL would ask for one on the terminal.
    let key = PKey::private_key_from_pem_callback(key.as_bytes(), |_| Ok(0))?;
    tls.set_private_key(&key)
}

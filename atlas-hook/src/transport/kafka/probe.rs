//! The TLS handshake with a broker, tried by itself, to say why it fails.

use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{HandshakeError, SslConnector, SslMethod};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::{X509, X509VerifyResult};

use super::login::KafkaLogin;
use crate::transport::socket::connect;

/// Says until when the broker's certificate is valid. librdkafka says only that one "could not be verified".
pub fn handshake(address: &str, login: &KafkaLogin) -> Result<String, String> {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    let checks_name = login.keys.get("ssl.endpoint.identification.algorithm").is_none_or(|it| it != "none");
    let tls = connector(login).and_then(|it| it.configure()).map_err(|error| error.to_string())?;
    match tls.verify_hostname(checks_name).connect(host, connect(address)?) {
        Ok(stream) => Ok(stream.ssl().peer_certificate().map(|it| it.not_after().to_string()).unwrap_or_default()),
        Err(HandshakeError::Failure(failed)) if failed.ssl().verify_result() != X509VerifyResult::OK => {
            Err(format!("the certificate of {address} is refused: {}", failed.ssl().verify_result()))
        }
        Err(error) => Err(format!("{address}: {error}")),
    }
}

fn connector(login: &KafkaLogin) -> Result<SslConnector, ErrorStack> {
    let (mut tls, pem) =
        (SslConnector::builder(SslMethod::tls_client())?, |key| login.keys.get(key).map(String::as_bytes));
    if let Some(trusted) = pem("ssl.ca.pem") {
        let mut store = X509StoreBuilder::new()?;
        X509::stack_from_pem(trusted)?.into_iter().try_for_each(|it| store.add_cert(it))?;
        tls.set_cert_store(store.build());
    } else {
        let usual =
            ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"];
        let files = login.keys.get("ssl.ca.location").map(String::as_str).into_iter().chain(usual);
        files.filter(|file| std::path::Path::new(file).is_file()).take(1).try_for_each(|file| tls.set_ca_file(file))?;
    }
    if let (Some(chain), Some(key)) = (pem("ssl.certificate.pem"), pem("ssl.key.pem")) {
        let mut chain = X509::stack_from_pem(chain)?.into_iter();
        chain.next().iter().try_for_each(|own| tls.set_certificate(own))?;
        chain.try_for_each(|issuer| tls.add_extra_chain_cert(issuer))?;
        tls.set_private_key(&*PKey::private_key_from_pem_callback(key, |_| Ok(0))?)?;
    }
    Ok(tls.build())
}

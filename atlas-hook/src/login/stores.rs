//! Trust and key stores as PEM, in memory. The format is told from the content, since `keytool` writes PKCS#12
//! whatever a file is called. An error completes a sentence that starts with the store's name.

use std::sync::OnceLock;

use atlas_model::text::decode;
use openssl::asn1::Asn1Time;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;

use super::java_store::{JavaStore, open_key};

const UNKNOWN: &str = "is not JKS, JCEKS, PKCS#12 or PEM, or is damaged";

/// A client's certificates, and its key in PKCS#8.
pub struct ClientCertificate {
    pub chain: String,
    pub key: String,
}

pub fn certificates(bytes: &[u8], password: &str) -> Result<String, String> {
    let found = if JavaStore::is_one(bytes) {
        let store = JavaStore::read(bytes, password)?;
        // Java trusts the certificates of a store's own keys too.
        from_der(store.trusted.iter().chain(store.keys.iter().flat_map(|(_, chain)| chain)))?
    } else if let Some(pem) = normalized_pem(bytes) {
        X509::stack_from_pem(pem.as_bytes()).map_err(|_| UNKNOWN)?
    } else {
        X509::from_der(bytes).map(|only| vec![only]).or_else(|_| pkcs12(bytes, &[password]).map(|(all, _)| all))?
    };
    if found.is_empty() { Err("holds no certificate".into()) } else { to_pem(&found) }
}

/// Of several keys, the first.
pub fn client_certificate(
    bytes: &[u8],
    password: &str,
    key_password: Option<&str>,
) -> Result<ClientCertificate, String> {
    let (key_password, no_key) = (key_password.unwrap_or(password), "holds no private key");
    let (chain, key) = if JavaStore::is_one(bytes) {
        let store = JavaStore::read(bytes, password)?;
        let (key, chain) = store.keys.first().ok_or(no_key)?;
        (from_der(chain)?, PKey::private_key_from_pkcs8(&open_key(key, key_password)?).map_err(|_| UNKNOWN)?)
    } else if let Some(pem) = normalized_pem(bytes) {
        // With a callback, or OpenSSL would ask on the terminal.
        let key = PKey::private_key_from_pem_callback(pem.as_bytes(), |room| {
            Ok(std::io::Read::read(&mut key_password.as_bytes(), room).unwrap_or(0))
        });
        let key = key.map_err(|_| "holds no private key that the password opens")?;
        (X509::stack_from_pem(pem.as_bytes()).map_err(|_| UNKNOWN)?, key)
    } else {
        let (chain, key) = pkcs12(bytes, &[password, key_password])?;
        (chain, key.ok_or(no_key)?)
    };
    let own = chain.first().filter(|own| own.public_key().is_ok_and(|public| public.public_eq(&key)));
    let end = own.ok_or("does not start with the certificate of its key")?.not_after();
    if Asn1Time::days_from_now(0).is_ok_and(|now| end < now) {
        return Err(format!("has a certificate that expired on {end}"));
    }
    let key = key.private_key_to_pem_pkcs8().map_err(|_| UNKNOWN)?;
    Ok(ClientCertificate { chain: to_pem(&chain)?, key: String::from_utf8_lossy(&key).into() })
}

fn pkcs12(bytes: &[u8], passwords: &[&str]) -> Result<(Vec<X509>, Option<PKey<Private>>), &'static str> {
    // Java 8's `keytool` encrypts with RC2.
    static OLD_CIPHERS: OnceLock<Option<Provider>> = OnceLock::new();
    OLD_CIPHERS.get_or_init(|| Provider::try_load(None, "legacy", true).ok());
    let store = Pkcs12::from_der(bytes).map_err(|_| UNKNOWN)?;
    let opened =
        passwords.iter().filter(|password| !password.contains('\0')).find_map(|password| store.parse2(password).ok());
    let opened = opened.ok_or("has another password, or is damaged")?;
    Ok((opened.cert.into_iter().chain(opened.ca.into_iter().flatten()).collect(), opened.pkey))
}

/// In a properties file, PEM has spaces or nothing where its line breaks were.
fn normalized_pem(bytes: &[u8]) -> Option<String> {
    let normalize = |block: &str| {
        let (label, rest) = block.split_once("-----")?;
        let body = rest.split_once("-----END")?.0;
        let letters: Vec<char> = body.chars().filter(|c| !c.is_whitespace()).collect();
        let lines = letters.chunks(64).map(|line| line.iter().chain(&['\n']).collect::<String>());
        // An old encrypted key has header lines.
        let body = if body.contains(':') { body.trim_start().into() } else { lines.collect::<String>() };
        Some(format!("-----BEGIN {label}-----\n{body}-----END {label}-----\n"))
    };
    Some(decode(bytes).split("-----BEGIN ").skip(1).filter_map(normalize).collect::<String>())
        .filter(|pem| !pem.is_empty())
}

fn from_der<'a>(all: impl IntoIterator<Item = &'a &'a [u8]>) -> Result<Vec<X509>, &'static str> {
    all.into_iter().map(|der| X509::from_der(der).map_err(|_| UNKNOWN)).collect()
}

fn to_pem(all: &[X509]) -> Result<String, String> {
    all.iter().map(|one| Ok(String::from_utf8_lossy(&one.to_pem().map_err(|_| UNKNOWN)?).into_owned())).collect()
}

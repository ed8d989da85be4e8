//! Trust and key stores as PEM, in memory. The format is told from the content, since `keytool` writes PKCS#12
//! whatever a file is called. An error completes a sentence that starts with the store's name.

use std::sync::OnceLock;

use atlas_model::internal::text::decode;
use openssl::asn1::Asn1Time;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;

use super::java_store::{JavaStore, open_key};

const UNKNOWN: &str = "is not JKS, JCEKS, PKCS#12 or PEM, or is damaged";
const NO_KEY: &str = "holds no private key";
const PEM_LINE_CHARS: usize = 64;

/// A client's certificates, and its key in PKCS#8.
pub struct ClientCertificate {
    pub chain: String,
    pub key: String,
}

struct KeyAndChain {
    key: PKey<Private>,
    chain: Vec<X509>,
}

struct Pkcs12Content {
    /// The key's own certificate comes first.
    certificates: Vec<X509>,
    key: Option<PKey<Private>>,
}

pub fn certificates(bytes: &[u8], password: &str) -> Result<String, String> {
    let found = if JavaStore::is_one(bytes) {
        let store = JavaStore::read(bytes, password)?;
        // Java trusts the certificates of a store's own keys too.
        let of_own_keys = store.keys.iter().flat_map(|entry| &entry.chain);
        from_der(store.trusted.iter().chain(of_own_keys))?
    } else if let Some(pem) = normalized_pem(bytes) {
        X509::stack_from_pem(pem.as_bytes()).map_err(|_| UNKNOWN)?
    } else if let Ok(certificate) = X509::from_der(bytes) {
        vec![certificate]
    } else {
        pkcs12(bytes, &[password])?.certificates
    };
    if found.is_empty() { Err("holds no certificate".into()) } else { to_pem(&found) }
}

/// Of several keys, the first.
pub fn client_certificate(
    bytes: &[u8],
    password: &str,
    key_password: Option<&str>,
) -> Result<ClientCertificate, String> {
    let key_password = key_password.unwrap_or(password);
    let KeyAndChain { key, chain } = if JavaStore::is_one(bytes) {
        key_of_java_store(bytes, password, key_password)?
    } else if let Some(pem) = normalized_pem(bytes) {
        key_of_pem(&pem, key_password)?
    } else {
        let content = pkcs12(bytes, &[password, key_password])?;
        KeyAndChain { key: content.key.ok_or(NO_KEY)?, chain: content.certificates }
    };
    let is_of_key = |certificate: &&X509| certificate.public_key().is_ok_and(|public| public.public_eq(&key));
    let own_certificate = chain.first().filter(is_of_key).ok_or("does not start with the certificate of its key")?;
    let end = own_certificate.not_after();
    if Asn1Time::days_from_now(0).is_ok_and(|now| end < now) {
        return Err(format!("has a certificate that expired on {end}"));
    }
    let key = key.private_key_to_pem_pkcs8().map_err(|_| UNKNOWN)?;
    Ok(ClientCertificate { chain: to_pem(&chain)?, key: String::from_utf8_lossy(&key).into() })
}

fn key_of_java_store(bytes: &[u8], password: &str, key_password: &str) -> Result<KeyAndChain, &'static str> {
    let store = JavaStore::read(bytes, password)?;
    let entry = store.keys.first().ok_or(NO_KEY)?;
    let chain = from_der(&entry.chain)?;
    let pkcs8 = open_key(entry.encrypted_key, key_password)?;
    let key = PKey::private_key_from_pkcs8(&pkcs8).map_err(|_| UNKNOWN)?;
    Ok(KeyAndChain { key, chain })
}

fn key_of_pem(pem: &str, key_password: &str) -> Result<KeyAndChain, &'static str> {
    // Without a callback, OpenSSL would ask for the password on the terminal.
    let key = PKey::private_key_from_pem_callback(pem.as_bytes(), |buffer| {
        Ok(std::io::Read::read(&mut key_password.as_bytes(), buffer).unwrap_or(0))
    });
    let key = key.map_err(|_| "holds no private key that the password opens")?;
    let chain = X509::stack_from_pem(pem.as_bytes()).map_err(|_| UNKNOWN)?;
    Ok(KeyAndChain { key, chain })
}

fn pkcs12(bytes: &[u8], passwords: &[&str]) -> Result<Pkcs12Content, &'static str> {
    // Java 8's `keytool` encrypts with RC2.
    static OLD_CIPHERS: OnceLock<Option<Provider>> = OnceLock::new();
    OLD_CIPHERS.get_or_init(|| Provider::try_load(None, "legacy", true).ok());
    let store = Pkcs12::from_der(bytes).map_err(|_| UNKNOWN)?;
    let opened =
        passwords.iter().filter(|password| !password.contains('\0')).find_map(|password| store.parse2(password).ok());
    let opened = opened.ok_or("has another password, or is damaged")?;
    let authorities = opened.ca.into_iter().flatten();
    Ok(Pkcs12Content { certificates: opened.cert.into_iter().chain(authorities).collect(), key: opened.pkey })
}

/// In a properties file, PEM has spaces or nothing where its line breaks were.
fn normalized_pem(bytes: &[u8]) -> Option<String> {
    let text = decode(bytes);
    let blocks = text.split("-----BEGIN ").skip(1);
    let pem: String = blocks.filter_map(normalized_pem_block).collect();
    if pem.is_empty() { None } else { Some(pem) }
}

/// `block` is what follows a `-----BEGIN `.
fn normalized_pem_block(block: &str) -> Option<String> {
    let (label, rest) = block.split_once("-----")?;
    let (body, _) = rest.split_once("-----END")?;
    // An old encrypted key has header lines.
    let body: String = if body.contains(':') {
        body.trim_start().into()
    } else {
        let letters: Vec<char> = body.chars().filter(|c| !c.is_whitespace()).collect();
        letters.chunks(PEM_LINE_CHARS).flat_map(|line| line.iter().chain(&['\n'])).collect()
    };
    Some(format!("-----BEGIN {label}-----\n{body}-----END {label}-----\n"))
}

fn from_der<'a>(all: impl IntoIterator<Item = &'a &'a [u8]>) -> Result<Vec<X509>, &'static str> {
    all.into_iter().map(|der| X509::from_der(der).map_err(|_| UNKNOWN)).collect()
}

fn to_pem(certificates: &[X509]) -> Result<String, String> {
    let mut text = String::new();
    for certificate in certificates {
        let pem = certificate.to_pem().map_err(|_| UNKNOWN)?;
        text.push_str(&String::from_utf8_lossy(&pem));
    }
    Ok(text)
}

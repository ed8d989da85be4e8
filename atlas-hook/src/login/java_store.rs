//! Java's own key store formats, JKS and JCEKS. An error completes a sentence that starts with the file's name.

use openssl::hash::{Hasher, MessageDigest};
use openssl::sha::sha1;
use openssl::symm::{Cipher, decrypt};

const JKS: &[u8] = b"\xFE\xED\xFE\xED";
const JCEKS: &[u8] = b"\xCE\xCE\xCE\xCE";
const DAMAGED: &str = "is damaged, or is no key store";
const WRONG_KEY_PASSWORD: &str = "has a key that the password does not open";
/// Java's own limit.
const MAX_ITERATIONS: usize = 5_000_000;
const SHA1_BYTES: usize = 20;
/// Java puts this between the password and the content when it computes a store's checksum.
const CHECKSUM_SALT: &[u8] = b"Mighty Aphrodite";
const JCEKS_SALT_BYTES: usize = 8;
const TRIPLE_DES_KEY_BYTES: usize = 24;

// The kinds of entry in a store.
const PRIVATE_KEY_ENTRY: usize = 1;
const TRUSTED_CERTIFICATE_ENTRY: usize = 2;
const SECRET_KEY_ENTRY: usize = 3;

/// In the first byte of a DER length, this bit says that the other bits count the length's bytes.
const DER_LONG_LENGTH: usize = 0x80;
const DER_NULL_BYTES: usize = 2;

// The type codes of Java's serialization, as in `ObjectStreamConstants`.
const TC_NULL: usize = 0x70;
const TC_REFERENCE: usize = 0x71;
const TC_CLASSDESC: usize = 0x72;
const TC_OBJECT: usize = 0x73;
const TC_STRING: usize = 0x74;
const TC_ARRAY: usize = 0x75;
const TC_ENUM: usize = 0x7E;
const MAX_OBJECT_DEPTH: usize = 16;

#[derive(Default)]
pub struct JavaStore<'a> {
    /// Certificates, in DER.
    pub trusted: Vec<&'a [u8]>,
    pub keys: Vec<PrivateKeyEntry<'a>>,
    secrets: Vec<SecretEntry<'a>>,
}

pub struct PrivateKeyEntry<'a> {
    /// For [`open_key`].
    pub encrypted_key: &'a [u8],
    /// Certificates, in DER.
    pub chain: Vec<&'a [u8]>,
}

struct SecretEntry<'a> {
    alias: &'a [u8],
    cipher_parameters: &'a [u8],
    sealed: &'a [u8],
}

impl<'a> JavaStore<'a> {
    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(JKS) || bytes.starts_with(JCEKS)
    }

    /// As in Java, with no password the checksum is not checked.
    pub fn read(bytes: &'a [u8], password: &str) -> Result<Self, &'static str> {
        if !Self::is_one(bytes) {
            return Err(DAMAGED);
        }
        let (body, checksum) = bytes.split_last_chunk::<SHA1_BYTES>().ok_or(DAMAGED)?;
        let store = Self::read_entries(&mut Reader(body)).ok_or(DAMAGED)?;
        if !password.is_empty() && sha1(&[&utf16(password), CHECKSUM_SALT, body].concat()) != *checksum {
            return Err("has another password, or is damaged");
        }
        Ok(store)
    }

    fn read_entries(reader: &mut Reader<'a>) -> Option<Self> {
        let _magic = reader.take(4)?;
        let version = reader.number(4)?;
        let entry_count = reader.number(4)?;
        let mut store = Self::default();
        for _ in 0..entry_count {
            let kind = reader.number(4)?;
            let alias = reader.counted(2)?;
            let _creation_time = reader.take(8)?;
            match kind {
                PRIVATE_KEY_ENTRY => {
                    let encrypted_key = reader.counted(4)?;
                    let chain_length = reader.number(4)?;
                    let chain = (0..chain_length).map(|_| reader.certificate(version)).collect::<Option<_>>()?;
                    store.keys.push(PrivateKeyEntry { encrypted_key, chain });
                }
                TRUSTED_CERTIFICATE_ENTRY => store.trusted.push(reader.certificate(version)?),
                SECRET_KEY_ENTRY => {
                    let [cipher_parameters, sealed] = *reader.arrays_of_object()?.first_chunk()?;
                    store.secrets.push(SecretEntry { alias, cipher_parameters, sealed });
                }
                _ => return None,
            }
        }
        Some(store)
    }

    /// The secret of the first of the aliases that it has.
    pub fn secret(&self, aliases: &[&str], password: &str) -> Result<Option<String>, &'static str> {
        let named = |alias: &&str| self.secrets.iter().find(|entry| entry.alias.eq_ignore_ascii_case(alias.as_bytes()));
        let Some(entry) = aliases.iter().find_map(named) else { return Ok(None) };
        let object = unseal(entry.cipher_parameters, entry.sealed, password).ok_or(WRONG_KEY_PASSWORD)?;
        let arrays = Reader(&object).arrays_of_object().ok_or(WRONG_KEY_PASSWORD)?;
        let secret = arrays.first().ok_or(WRONG_KEY_PASSWORD)?;
        Ok(Some(String::from_utf8_lossy(secret).into()))
    }
}

/// From an `EncryptedPrivateKeyInfo` to PKCS#8.
pub fn open_key(encrypted: &[u8], password: &str) -> Result<Vec<u8>, &'static str> {
    let mut info = Reader(Reader(encrypted).der().ok_or(DAMAGED)?);
    let mut algorithm = Reader(info.der().ok_or(DAMAGED)?);
    let data = info.der().ok_or(DAMAGED)?;
    let _identifier = algorithm.der();
    let parameters = algorithm.0;
    // Only JCEKS's cipher has parameters.
    let is_jceks = parameters.len() > DER_NULL_BYTES;
    let opened = if is_jceks { unseal(parameters, data, password) } else { unmask(data, &utf16(password)) };
    opened.ok_or(WRONG_KEY_PASSWORD)
}

/// JKS: a salt, the key under a stream of SHA-1 digests, and a checksum.
fn unmask(data: &[u8], password: &[u8]) -> Option<Vec<u8>> {
    let (salt, rest) = data.split_first_chunk::<SHA1_BYTES>()?;
    let (masked, checksum) = rest.split_last_chunk::<SHA1_BYTES>()?;
    let mut key = Vec::with_capacity(masked.len());
    let mut digest = *salt;
    for block in masked.chunks(SHA1_BYTES) {
        digest = sha1(&[password, &digest].concat());
        key.extend(block.iter().zip(digest).map(|(byte, mask)| byte ^ mask));
    }
    let is_right_password = sha1(&[password, &key].concat()) == *checksum;
    is_right_password.then_some(key)
}

/// JCEKS: `PBEWithMD5AndTripleDES`, in which each half of the salt gives half of the key and the vector.
fn unseal(parameters: &[u8], sealed: &[u8], password: &str) -> Option<Vec<u8>> {
    let mut parameters = Reader(Reader(parameters).der()?);
    let salt = parameters.der()?;
    let iteration_bytes = parameters.der()?;
    let iterations = Reader(iteration_bytes).number(iteration_bytes.len().min(4))?;
    if salt.len() != JCEKS_SALT_BYTES || !(1..=MAX_ITERATIONS).contains(&iterations) {
        return None;
    }
    let mut hasher = Hasher::new(MessageDigest::md5()).ok()?;
    let mut derived = Vec::new();
    for half in salt.chunks(JCEKS_SALT_BYTES / 2) {
        let mut digest = half.to_vec();
        for _ in 0..iterations {
            digest.extend(password.as_bytes());
            hasher.update(&digest).ok()?;
            digest.clear();
            digest.extend(&*hasher.finish().ok()?);
        }
        derived.extend(digest);
    }
    let (key, vector) = derived.split_at_checked(TRIPLE_DES_KEY_BYTES)?;
    decrypt(Cipher::des_ede3_cbc(), key, Some(vector), sealed).ok()
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// A big-endian number of so many bytes.
    fn number(&mut self, bytes: usize) -> Option<usize> {
        Some(self.take(bytes)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Bytes after their length.
    fn counted(&mut self, length_bytes: usize) -> Option<&'a [u8]> {
        let length = self.number(length_bytes)?;
        self.take(length)
    }

    fn certificate(&mut self, store_version: usize) -> Option<&'a [u8]> {
        if store_version == 2 {
            let _format = self.counted(2)?;
        }
        self.counted(4)
    }

    /// The content of the next DER value.
    fn der(&mut self) -> Option<&'a [u8]> {
        let _tag = self.take(1)?;
        let length = self.number(1)?;
        if length < DER_LONG_LENGTH { self.take(length) } else { self.counted(length - DER_LONG_LENGTH) }
    }

    /// Steps over one serialised Java object whose fields are all objects, and gives its byte arrays.
    fn arrays_of_object(&mut self) -> Option<Vec<&'a [u8]>> {
        let _magic_and_version = self.take(4)?;
        let mut arrays = Vec::new();
        self.object(&mut arrays, 0)?;
        Some(arrays)
    }

    /// Steps over one value. For a class's description, gives how many fields the class and its superclasses have.
    fn object(&mut self, arrays: &mut Vec<&'a [u8]>, depth: usize) -> Option<usize> {
        if depth >= MAX_OBJECT_DEPTH {
            return None;
        }
        match self.number(1)? {
            TC_NULL => {}
            TC_REFERENCE => {
                let _handle = self.take(4)?;
            }
            TC_STRING => {
                let _text = self.counted(2)?;
            }
            TC_OBJECT => {
                let fields = self.object(arrays, depth + 1)?;
                for _ in 0..fields {
                    self.object(arrays, depth + 1)?;
                }
            }
            TC_ENUM => {
                let _class = self.object(arrays, depth + 1)?;
                let _constant = self.object(arrays, depth + 1)?;
            }
            TC_ARRAY => {
                let _class = self.object(arrays, depth + 1)?;
                arrays.push(self.counted(4)?);
            }
            TC_CLASSDESC => return self.class_description(arrays, depth),
            _ => return None,
        }
        Some(0)
    }

    /// Gives how many fields the class and its superclasses have.
    fn class_description(&mut self, arrays: &mut Vec<&'a [u8]>, depth: usize) -> Option<usize> {
        let _name = self.counted(2)?;
        let _version_and_flags = self.take(9)?;
        let fields = self.number(2)?;
        for _ in 0..fields {
            let _kind = self.take(1)?;
            let _name = self.counted(2)?;
            let _class = self.object(arrays, depth + 1)?;
        }
        let _end = self.take(1)?;
        let inherited_fields = self.object(arrays, depth + 1)?;
        Some(fields + inherited_fields)
    }
}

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

#[derive(Default)]
pub struct JavaStore<'a> {
    /// In DER, as are the others.
    pub trusted: Vec<&'a [u8]>,
    /// Each is encrypted, and has its chain.
    pub keys: Vec<(&'a [u8], Vec<&'a [u8]>)>,
    /// By alias: the cipher's parameters, and what is sealed.
    secrets: Vec<(&'a [u8], [&'a [u8]; 2])>,
}

impl<'a> JavaStore<'a> {
    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(JKS) || bytes.starts_with(JCEKS)
    }

    /// As in Java, with no password the check sum is not checked.
    pub fn read(bytes: &'a [u8], password: &str) -> Result<Self, &'static str> {
        let (body, sum) = bytes.split_last_chunk::<SHA1_BYTES>().filter(|_| Self::is_one(bytes)).ok_or(DAMAGED)?;
        let store = Self::entries(&mut Reader(body)).ok_or(DAMAGED)?;
        let is_sound =
            password.is_empty() || sha1(&[&utf16(password), &b"Mighty Aphrodite"[..], body].concat()) == *sum;
        if is_sound { Ok(store) } else { Err("has another password, or is damaged") }
    }

    fn entries(reader: &mut Reader<'a>) -> Option<Self> {
        let (mut store, _magic, version) = (Self::default(), reader.take(4)?, reader.number(4)?);
        let certificate = |reader: &mut Reader<'a>| {
            let _format = if version == 2 { reader.counted(2)? } else { &[] };
            reader.counted(4)
        };
        for _ in 0..reader.number(4)? {
            let (tag, alias, _time) = (reader.number(4)?, reader.counted(2)?, reader.take(8)?);
            match tag {
                1 => store.keys.push((
                    reader.counted(4)?,
                    (0..reader.number(4)?).map(|_| certificate(reader)).collect::<Option<_>>()?,
                )),
                2 => store.trusted.push(certificate(reader)?),
                3 => store.secrets.push((alias, *reader.arrays_of_object()?.first_chunk()?)),
                _ => return None,
            }
        }
        Some(store)
    }

    /// The first of the aliases that it has.
    pub fn secret(&self, aliases: &[&str], password: &str) -> Result<Option<String>, &'static str> {
        let named = |alias: &&str| self.secrets.iter().find(|(own, _)| own.eq_ignore_ascii_case(alias.as_bytes()));
        let Some((_, [parameters, sealed])) = aliases.iter().find_map(named) else { return Ok(None) };
        let object = unseal(parameters, sealed, password).ok_or(WRONG_KEY_PASSWORD)?;
        let bytes = Reader(&object).arrays_of_object().and_then(|arrays| arrays.first().copied());
        Ok(Some(String::from_utf8_lossy(bytes.ok_or(WRONG_KEY_PASSWORD)?).into()))
    }
}

/// From an `EncryptedPrivateKeyInfo` to PKCS#8.
pub fn open_key(encrypted: &[u8], password: &str) -> Result<Vec<u8>, &'static str> {
    let mut info = Reader(Reader(encrypted).der().ok_or(DAMAGED)?);
    let (mut algorithm, data) = (Reader(info.der().ok_or(DAMAGED)?), info.der().ok_or(DAMAGED)?);
    algorithm.der();
    // Only JCEKS's cipher has parameters.
    let opened =
        if algorithm.0.len() > 2 { unseal(algorithm.0, data, password) } else { unmask(data, &utf16(password)) };
    opened.ok_or(WRONG_KEY_PASSWORD)
}

/// JKS: a salt, the key under a stream of SHA-1 digests, and a check sum.
fn unmask(data: &[u8], password: &[u8]) -> Option<Vec<u8>> {
    let (salt, rest) = data.split_first_chunk::<SHA1_BYTES>()?;
    let (masked, sum) = rest.split_last_chunk::<SHA1_BYTES>()?;
    let stream = std::iter::successors(Some(*salt), |last| Some(sha1(&[password, last].concat()))).skip(1).flatten();
    let key: Vec<u8> = masked.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect();
    (sha1(&[password, &key].concat()) == *sum).then_some(key)
}

/// JCEKS: `PBEWithMD5AndTripleDES`, in which each half of the salt gives half of the key and the vector.
fn unseal(parameters: &[u8], sealed: &[u8], password: &str) -> Option<Vec<u8>> {
    let mut parameters = Reader(Reader(parameters).der()?);
    let (salt, iterations) = (parameters.der().filter(|salt| salt.len() == 8)?, parameters.der()?);
    let iterations =
        Reader(iterations).number(iterations.len().min(4)).filter(|count| (1..=MAX_ITERATIONS).contains(count))?;
    let (mut hasher, mut derived) = (Hasher::new(MessageDigest::md5()).ok()?, Vec::new());
    for half in salt.chunks(4) {
        let mut digest = half.to_vec();
        for _ in 0..iterations {
            digest.extend(password.as_bytes());
            hasher.update(&digest).ok()?;
            digest.clear();
            digest.extend(&*hasher.finish().ok()?);
        }
        derived.extend(digest);
    }
    let (key, vector) = derived.split_at_checked(24)?;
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

    fn number(&mut self, bytes: usize) -> Option<usize> {
        Some(self.take(bytes)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Bytes after their length.
    fn counted(&mut self, length_bytes: usize) -> Option<&'a [u8]> {
        self.number(length_bytes).and_then(|count| self.take(count))
    }

    /// The content of the next DER value.
    fn der(&mut self) -> Option<&'a [u8]> {
        match self.number(2)? & 0xFF {
            short @ ..0x80 => self.take(short),
            long => self.counted(long - 0x80),
        }
    }

    /// Steps over one serialised Java object whose fields are all objects, and gives its byte arrays.
    fn arrays_of_object(&mut self) -> Option<Vec<&'a [u8]>> {
        let (mut arrays, _magic_and_version) = (Vec::new(), self.take(4)?);
        self.object(&mut arrays, 0).map(|_| arrays)
    }

    /// For a class's description, gives how many fields it has with those of its superclasses.
    fn object(&mut self, arrays: &mut Vec<&'a [u8]>, depth: usize) -> Option<usize> {
        let tag = self.number(1).filter(|_| depth < 16)?;
        let mut inner = |this: &mut Self| this.object(arrays, depth + 1);
        match tag {
            // Null, a reference, a string, an object, an enum's constant, an array, and a class.
            0x70 => {}
            0x71 => _ = self.take(4)?,
            0x74 => _ = self.counted(2)?,
            0x73 => (0..inner(self)?).try_for_each(|_| inner(self).map(drop))?,
            0x7E => _ = (inner(self)?, inner(self)?),
            0x75 => {
                inner(self)?;
                arrays.push(self.counted(4)?);
            }
            0x72 => {
                let (_name, _version_and_flags, fields) = (self.counted(2)?, self.take(9)?, self.number(2)?);
                for _ in 0..fields {
                    let (_kind, _name, _class) = (self.take(1)?, self.counted(2)?, inner(self)?);
                }
                let _end = self.take(1)?;
                return Some(fields + inner(self)?);
            }
            _ => return None,
        }
        Some(0)
    }
}

//! The host keys and certificates by which repositories' servers are recognized.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use yasna::models::ObjectIdentifier;
use yasna::{ASN1Result, BERReader, Tag};

const PEM_BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const PEM_END: &str = "-----END CERTIFICATE-----";

/// A line of `known_hosts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostKey<'a> {
    pub host: &'a str,
    pub algorithm: &'a str,
    /// In base64.
    pub key: &'a str,
}

impl<'a> HostKey<'a> {
    /// `None` also for a comment, and for a line with a marker such as `@revoked`.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let host = words.next().filter(|host| !host.starts_with(['#', '@']))?;
        Some(Self { host, algorithm: words.next()?, key: words.next()? })
    }

    /// As `ssh-keygen -l` prints it. `None` unless the key is one of its algorithm.
    pub fn fingerprint(&self) -> Option<String> {
        let blob = BASE64_STANDARD.decode(self.key).ok()?;
        let (length, rest) = blob.split_first_chunk()?;
        let (algorithm, numbers) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        let is_key = algorithm == self.algorithm.as_bytes() && !numbers.is_empty();
        is_key.then(|| format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(&blob))))
    }
}

/// What is shown of an X.509 certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// As in `CN=git.example.com,O=Example`.
    pub name: String,
    pub key_algorithm: &'static str,
}

/// Each certificate in `text`, in PEM. Whatever lies between them, such as a private key, is left behind.
pub fn pem_certificates(text: &str) -> impl Iterator<Item = String> {
    let bodies = text.split(PEM_BEGIN).skip(1).map(|rest| rest.split("-----").next().unwrap_or_default());
    bodies.map(|body| format!("{PEM_BEGIN}{body}{PEM_END}\n"))
}

impl Subject {
    /// Takes one of [`pem_certificates`].
    pub fn of(pem: &str) -> Option<Self> {
        let body: String = pem.strip_prefix(PEM_BEGIN)?.trim_end().strip_suffix(PEM_END)?.split_whitespace().collect();
        let der = BASE64_STANDARD.decode(body).ok()?;
        yasna::parse_der(&der, |certificate| first_of(certificate, Self::read)).ok()
    }

    fn read(signed: BERReader) -> ASN1Result<Self> {
        signed.read_sequence(|fields| {
            fields.read_optional(|version| version.read_tagged(Tag::context(0), |number| number.read_der()))?;
            for _ in ["serial number", "signature", "issuer", "validity"] {
                fields.next().read_der()?;
            }
            let parts = fields.next().collect_sequence_of(|part| part.collect_set_of(attribute))?;
            let algorithm = first_of(fields.next(), |algorithm| first_of(algorithm, |id| id.read_oid()))?;
            while fields.read_optional(|rest| rest.read_der())?.is_some() {}
            let name = parts.into_iter().rev().flatten().collect::<Vec<_>>().join(",");
            Ok(Self { name, key_algorithm: algorithm_name(&algorithm) })
        })
    }
}

/// Reads the first member of a sequence, and passes over the others.
fn first_of<T>(sequence: BERReader, read: impl FnOnce(BERReader) -> ASN1Result<T>) -> ASN1Result<T> {
    sequence.read_sequence(|members| {
        let first = read(members.next())?;
        while members.read_optional(|rest| rest.read_der())?.is_some() {}
        Ok(first)
    })
}

fn attribute(pair: BERReader) -> ASN1Result<String> {
    let (id, value) = pair.read_sequence(|pair| Ok((pair.next().read_oid()?, pair.next().read_tagged_der()?)))?;
    let name = match id.components()[..] {
        [2, 5, 4, 3] => "CN",
        [2, 5, 4, 6] => "C",
        [2, 5, 4, 7] => "L",
        [2, 5, 4, 8] => "ST",
        [2, 5, 4, 10] => "O",
        [2, 5, 4, 11] => "OU",
        _ => &id.to_string(),
    };
    Ok(format!("{name}={}", String::from_utf8_lossy(value.value())))
}

fn algorithm_name(id: &ObjectIdentifier) -> &'static str {
    match id.components()[..] {
        [1, 2, 840, 113_549, 1, 1, _] => "rsa",
        [1, 2, 840, 10_045, 2, 1] => "ecdsa",
        [1, 3, 101, 112] => "ed25519",
        _ => "unknown",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CERTIFICATE: &str = "\
-----BEGIN CERTIFICATE-----
MIIBbTCCAR+gAwIBAgIUGaFlQK4dzEqlBAaeC5su8UwV81wwBQYDK2VwMCwxEDAO
BgNVBAoMB0V4YW1wbGUxGDAWBgNVBAMMD2dpdC5leGFtcGxlLmNvbTAeFw0yNjEy
MzExMzA4MTVaFw0yNzAxMDExMzA4MTVaMCwxEDAOBgNVBAoMB0V4YW1wbGUxGDAW
BgNVBAMMD2dpdC5leGFtcGxlLmNvbTAqMAUGAytlcAMhAJrJ1J6/G0XvQcgihrgI
FA2JURe5YjSCHuuUwXGEuIpuo1MwUTAdBgNVHQ4EFgQUJTZf3gmW//BbX+KJKE6x
qZn2evkwHwYDVR0jBBgwFoAUJTZf3gmW//BbX+KJKE6xqZn2evkwDwYDVR0TAQH/
BAUwAwEB/zAFBgMrZXADQQCMtbYF7iq7+BhJe7jW8GUNNoJ7j/18JhVjQqfXZqe8
KU2jMKbQNfA6yCf+D8fi3CjFmrOm1m/1ZS0fUaefO0MD
-----END CERTIFICATE-----
";

    #[test]
    fn a_certificate_is_read_and_a_key_beside_it_is_dropped() {
        let text = format!("{CERTIFICATE}-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n");
        assert_eq!(pem_certificates(&text).collect::<Vec<_>>(), [CERTIFICATE]);
        let subject = Subject::of(CERTIFICATE).unwrap();
        assert_eq!((subject.name.as_str(), subject.key_algorithm), ("CN=git.example.com,O=Example", "ed25519"));
        assert_eq!(Subject::of(&CERTIFICATE.replacen("MII", "MIJ", 1)), None);
    }

    #[test]
    fn a_host_key_has_the_fingerprint_that_openssh_gives_it() {
        let key = HostKey::parse("[git.example.com]:22 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIC8JeVt/WjHl4sXcFDSNGFiKUv+mPJxMTEDcvApo9b8k a comment").unwrap();
        assert_eq!(key.fingerprint().unwrap(), "SHA256:AX2NEH+tQ+jdzkkFNXvABU6UWTMaiXcbFw6srr/YhTY");
        assert_eq!(HostKey { algorithm: "ssh-rsa", ..key }.fingerprint(), None);
        assert_eq!(HostKey::parse("# a b c"), None);
    }
}

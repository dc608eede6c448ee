//! JSON Web Tokens: ours, which are signed with a shared key as Argo CD's are, and those of a provider.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::hmac;
use ring::signature::{self as algorithms, RsaPublicKeyComponents, UnparsedPublicKey};
use serde_json::{Value, json};

/// For a clock that is ahead of ours. An expiry gets none.
const LEEWAY_SECONDS: i64 = 60;
const UNCOMPRESSED_POINT: u8 = 4;

/// Nothing in it is true until its signature is checked.
pub(super) struct Jwt<'a> {
    header: Value,
    pub(super) claims: Value,
    signed: &'a str,
    signature: Vec<u8>,
}

pub(super) fn sign(claims: &Value, key: &[u8]) -> String {
    let [header, claims] = [&json!({"alg": "HS256", "typ": "JWT"}), claims].map(|part| BASE64.encode(part.to_string()));
    let signed = format!("{header}.{claims}");
    format!("{signed}.{}", keyed_digest(key, &signed))
}

pub(super) fn keyed_digest(key: &[u8], text: &str) -> String {
    BASE64.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()))
}

pub(super) fn digest(text: &str) -> String {
    BASE64.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}

impl<'a> Jwt<'a> {
    pub(super) fn parse(token: &'a str) -> Option<Self> {
        let object = |part| serde_json::from_slice(&BASE64.decode(part).ok()?).ok().filter(Value::is_object);
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        Some(Self {
            header: object(header)?,
            claims: object(claims)?,
            signed,
            signature: BASE64.decode(signature).ok()?,
        })
    }

    /// Of what is signed, so that no other spelling of the signature makes it another token.
    pub(super) fn fingerprint(&self) -> String {
        digest(self.signed)
    }

    pub(super) fn is_signed_with(&self, key: &[u8]) -> bool {
        let algorithm = match text(&self.header, "alg") {
            "HS256" => hmac::HMAC_SHA256,
            "HS384" => hmac::HMAC_SHA384,
            "HS512" => hmac::HMAC_SHA512,
            _ => return false,
        };
        !key.is_empty()
            && hmac::verify(&hmac::Key::new(algorithm, key), self.signed.as_bytes(), &self.signature).is_ok()
    }

    /// `keys` are JSON Web Keys.
    pub(super) fn is_signed_by_one_of(&self, keys: &[Value]) -> bool {
        let is_named = |key: &&Value| self.header["kid"].is_null() || self.header["kid"] == key["kid"];
        keys.iter().filter(is_named).any(|key| self.verify_with(key).is_some())
    }

    fn verify_with(&self, key: &Value) -> Option<()> {
        let part = |name| BASE64.decode(text(key, name).trim_end_matches('=')).ok().filter(|part| !part.is_empty());
        let (message, signature) = (self.signed.as_bytes(), &self.signature);
        let rsa = |parameters| {
            let number = |name| Some(part(name)?.into_iter().skip_while(|byte| *byte == 0).collect::<Vec<_>>());
            RsaPublicKeyComponents { n: number("n")?, e: number("e")? }.verify(parameters, message, signature).ok()
        };
        let curve = |algorithm| {
            let point = [vec![UNCOMPRESSED_POINT], part("x")?, part("y")?].concat();
            UnparsedPublicKey::new(algorithm, point).verify(message, signature).ok()
        };
        match (text(&self.header, "alg"), text(key, "kty")) {
            ("RS256", "RSA") => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA256),
            ("RS384", "RSA") => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA384),
            ("RS512", "RSA") => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA512),
            ("PS256", "RSA") => rsa(&algorithms::RSA_PSS_2048_8192_SHA256),
            ("PS384", "RSA") => rsa(&algorithms::RSA_PSS_2048_8192_SHA384),
            ("PS512", "RSA") => rsa(&algorithms::RSA_PSS_2048_8192_SHA512),
            ("ES256", "EC") => curve(&algorithms::ECDSA_P256_SHA256_FIXED),
            ("ES384", "EC") => curve(&algorithms::ECDSA_P384_SHA384_FIXED),
            ("EdDSA", "OKP") => {
                UnparsedPublicKey::new(&algorithms::ED25519, part("x")?).verify(message, signature).ok()
            }
            _ => None,
        }
    }
}

/// Empty unless it is a string.
pub(super) fn text<'v>(object: &'v Value, name: &str) -> &'v str {
    object[name].as_str().unwrap_or_default()
}

/// A claim that is one string or a list of them.
pub(super) fn texts(claim: &Value) -> Vec<String> {
    let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    items.iter().filter_map(|item| Some(item.as_str()?.to_owned())).collect()
}

pub(super) fn seconds(claims: &Value, name: &str) -> Option<i64> {
    claims[name].as_i64().or_else(|| claims[name].as_f64().map(|seconds| seconds as i64))
}

pub(super) fn check_times(claims: &Value, now: i64) -> Result<(), String> {
    if !claims["exp"].is_null() && seconds(claims, "exp").is_none_or(|expiry| expiry <= now) {
        return Err("the token has expired".to_owned());
    }
    if seconds(claims, "nbf").is_some_and(|start| start > now + LEEWAY_SECONDS) {
        return Err("the token is not valid yet".to_owned());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_key_and_the_claims_that_were_signed_pass() {
        let token = sign(&json!({"sub": "alice"}), b"key");
        assert!(Jwt::parse(&token).unwrap().is_signed_with(b"key"));
        assert!(!Jwt::parse(&token).unwrap().is_signed_with(b"other"));
        let claims = |subject: &str| BASE64.encode(json!({"sub": subject}).to_string());
        assert!(!Jwt::parse(&token.replace(&claims("alice"), &claims("admin"))).unwrap().is_signed_with(b"key"));
        assert!(!Jwt::parse(&sign(&json!({}), b"")).unwrap().is_signed_with(b""));
    }

    #[test]
    fn a_token_cannot_choose_to_be_unsigned_or_to_use_a_public_key_as_a_secret() {
        let unsigned = format!("{}.{}.", BASE64.encode(r#"{"alg":"none"}"#), BASE64.encode("{}"));
        let keys = [json!({"kty": "oct", "k": BASE64.encode("key")})];
        assert!(!Jwt::parse(&unsigned).unwrap().is_signed_with(b"key"));
        for token in [unsigned, sign(&json!({}), b"key")] {
            assert!(!Jwt::parse(&token).unwrap().is_signed_by_one_of(&keys));
        }
    }
}

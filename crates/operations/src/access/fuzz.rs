use serde_json::{Value, json};

use super::jwt::{self, Jwt};

/// Either a token, which cannot have been signed, or the claims to sign.
pub fn jwt(bytes: &[u8]) -> bool {
    let key = ring::digest::digest(&ring::digest::SHA256, bytes);
    if let Some(token) = Jwt::parse(&String::from_utf8_lossy(bytes)) {
        assert!(!token.is_signed_with(key.as_ref()) && !token.is_signed_with(b""));
        assert!(!token.is_signed_by_one_of(&[json!({"kty": "RSA", "n": "AQAB", "e": "AQAB"}), token.claims.clone()]));
    }
    let Ok(claims @ Value::Object(_)) = serde_json::from_slice(bytes) else { return false };
    drop(jwt::check_times(&claims, 1_800_000_000));
    let signed = jwt::sign(&claims, key.as_ref());
    assert!(Jwt::parse(&signed).is_some_and(|token| token.claims == claims && token.is_signed_with(key.as_ref())));
    true
}

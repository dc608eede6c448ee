//! JSON, base 32 and 64, hashes and AES.

use aes::Aes256;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockDecryptMut, BlockEncryptMut, KeyIvInit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use data_encoding::{BASE32, HEXLOWER};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use crate::Value;
use crate::error::{Result, invalid, unless_invalid};
use crate::function::{Call, Function, ok};
use crate::go::json::{self, Style};
use crate::go::strings;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("fromJson", 1, |call| unless_invalid(json::from_json(call.str(0)?))),
    Function::new("mustFromJson", 1, |call| json::from_json(call.str(0)?)),
    Function::new("toJson", 1, |call| ok(unless_invalid(json::encode(call.any(0), Style::Compact))?)),
    Function::new("mustToJson", 1, |call| ok(json::encode(call.any(0), Style::Compact)?)),
    Function::new("toPrettyJson", 1, |call| ok(unless_invalid(json::encode(call.any(0), Style::Indented))?)),
    Function::new("mustToPrettyJson", 1, |call| ok(json::encode(call.any(0), Style::Indented)?)),
    Function::new("toRawJson", 1, |call| ok(json::encode(call.any(0), Style::Raw)?)),
    Function::new("b64enc", 1, |call| ok(BASE64_STANDARD.encode(call.str(0)?))),
    Function::new("b32enc", 1, |call| ok(BASE32.encode(call.str(0)?.as_bytes()))),
    // The result of decoding bad input is the error message.
    Function::new("b64dec", 1, |call| {
        ok(strings::from_base64(call.str(0)?)
            .map_or_else(|cause| cause.to_string(), |bytes| strings::from_bytes(&bytes)))
    }),
    Function::new("b32dec", 1, |call| match BASE32.decode(call.str(0)?.as_bytes()) {
        Ok(bytes) => ok(strings::from_bytes(&bytes)),
        Err(error) => {
            let stranger = call.str(0)?.find(|it| !matches!(it, 'A'..='Z' | '2'..='7' | '='));
            ok(format!("illegal base32 data at input byte {}", stranger.unwrap_or(error.position)))
        }
    }),
    Function::new("sha1sum", 1, |call| ok(HEXLOWER.encode(&Sha1::digest(call.str(0)?)))),
    Function::new("sha256sum", 1, |call| ok(HEXLOWER.encode(&Sha256::digest(call.str(0)?)))),
    Function::new("sha512sum", 1, |call| ok(HEXLOWER.encode(&Sha512::digest(call.str(0)?)))),
    Function::new("adler32sum", 1, |call| ok(adler2::adler32_slice(call.str(0)?.as_bytes()).to_string())),
    Function::new("encryptAES", 2, encrypt),
    Function::new("decryptAES", 2, decrypt),
];

const BLOCK_BYTES: usize = 16;

/// Sprig derives nothing: the key is the password, cut or padded with zeros.
fn key(password: &str) -> [u8; 32] {
    std::array::from_fn(|index| password.as_bytes().get(index).copied().unwrap_or(0))
}

/// AES-256-CBC. The result is the base 64 of the initialization vector and then the blocks.
fn encrypt(call: &mut Call<'_>) -> Result<Value> {
    let (key, text) = (key(call.str(0)?), call.str(1)?);
    if text.is_empty() {
        return ok("");
    }
    let vector = call.context.random().u128(..).to_le_bytes();
    let blocks =
        cbc::Encryptor::<Aes256>::new(&key.into(), &vector.into()).encrypt_padded_vec_mut::<Pkcs7>(text.as_bytes());
    ok(BASE64_STANDARD.encode([&vector, blocks.as_slice()].concat()))
}

fn decrypt(call: &mut Call<'_>) -> Result<Value> {
    let (key, message) = (key(call.str(0)?), strings::from_base64(call.str(1)?)?);
    if message.is_empty() {
        return ok("");
    }
    let text = message.split_first_chunk::<BLOCK_BYTES>().and_then(|(vector, blocks)| {
        cbc::Decryptor::<Aes256>::new(&key.into(), vector.into()).decrypt_padded_vec_mut::<Pkcs7>(blocks).ok()
    });
    ok(strings::from_bytes(&text.ok_or_else(|| invalid!("the password is wrong or the message is damaged"))?))
}

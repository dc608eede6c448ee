//! From a file's bytes to text.

use super::MAX_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodingError {
    #[error("line {line} is not valid {encoding}; save the file as UTF-8")]
    Invalid { encoding: &'static str, line: usize },
    #[error("the file is in UTF-32; save it as UTF-8")]
    Utf32,
    #[error("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
}

/// Decodes UTF-8 or UTF-16, and drops a byte order mark.
///
/// Without a mark, UTF-16 shows in the zero byte of its first character, which in a manifest is ASCII.
pub fn decode_text(bytes: &[u8]) -> Result<String, EncodingError> {
    match bytes {
        _ if bytes.len() > MAX_BYTES => Err(EncodingError::TooLarge),
        [0, 0, 0xFE, 0xFF, ..] | [0xFF, 0xFE, 0, 0, ..] => Err(EncodingError::Utf32),
        [0xFE, 0xFF, rest @ ..] | rest @ [0, _, ..] => utf16(rest, u16::from_be_bytes),
        [0xFF, 0xFE, rest @ ..] | rest @ [_, 0, ..] => utf16(rest, u16::from_le_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => match str::from_utf8(rest) {
            Ok(text) => Ok(text.to_owned()),
            Err(error) => Err(invalid("UTF-8", &rest[..error.valid_up_to()])),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, EncodingError> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| invalid("UTF-16", text.as_bytes()))?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(invalid("UTF-16", text.as_bytes())) }
}

fn invalid(encoding: &'static str, valid_part: &[u8]) -> EncodingError {
    EncodingError::Invalid { encoding, line: valid_part.split(|byte| *byte == b'\n').count() }
}

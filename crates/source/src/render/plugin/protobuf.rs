//! As much of the Protocol Buffers encoding as the plugin protocol uses.

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const BYTES: u64 = 2;
const FIXED_32: u64 = 5;

#[derive(Default)]
pub(super) struct Writer(pub Vec<u8>);

impl Writer {
    pub(super) fn number(mut self, field: u64, value: u64) -> Self {
        self.varint(field << 3 | VARINT);
        self.varint(value);
        self
    }

    /// Also for text, and for a message.
    pub(super) fn bytes(mut self, field: u64, value: impl AsRef<[u8]>) -> Self {
        self.varint(field << 3 | BYTES);
        self.varint(value.as_ref().len() as u64);
        self.0.extend_from_slice(value.as_ref());
        self
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

#[derive(Default)]
pub(super) struct Message {
    numbers: Vec<(u64, u64)>,
    strings: Vec<(u64, Vec<u8>)>,
}

impl Message {
    pub(super) fn parse(mut bytes: &[u8]) -> Option<Self> {
        let mut message = Self::default();
        while !bytes.is_empty() {
            let key = varint(&mut bytes)?;
            match key & 7 {
                VARINT => message.numbers.push((key >> 3, varint(&mut bytes)?)),
                BYTES => {
                    let length = usize::try_from(varint(&mut bytes)?).ok()?;
                    message.strings.push((key >> 3, bytes.split_off(..length)?.to_vec()));
                }
                FIXED_64 => bytes = bytes.get(8..)?,
                FIXED_32 => bytes = bytes.get(4..)?,
                _ => return None,
            }
        }
        Some(message)
    }

    pub(super) fn flag(&self, field: u64) -> bool {
        self.numbers.iter().rfind(|(known, _)| *known == field).is_some_and(|&(_, value)| value != 0)
    }

    pub(super) fn into_strings(self, field: u64) -> Vec<Vec<u8>> {
        self.strings.into_iter().filter(|(known, _)| *known == field).map(|(_, value)| value).collect()
    }
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

use super::protobuf::{Message, Writer};

pub fn plugin_message(bytes: &[u8]) -> bool {
    let written = Writer::default().number(1, bytes.len() as u64).bytes(300, bytes);
    let read = Message::parse(&written.0).expect("we wrote it");
    assert_eq!(read.flag(1), !bytes.is_empty());
    assert_eq!(read.into_strings(300), [bytes]);
    Message::parse(bytes).is_some()
}

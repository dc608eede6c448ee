//! Whether a chart can read its extra files: those that Helm itself does not, such as the values of other apps.
//!
//! Templates reach them through `.Files` alone. With `tpl` a value can be a template too, and a library's templates
//! can be handed their caller's files, so the word is looked for in everything that Helm is given.

use std::io::Read;

use flate2::read::GzDecoder;
use tokio::sync::OnceCell;

use crate::cache::Cache;
use crate::error::Result;
use crate::machine::blocking;
use crate::tree::{Id, MAX_FILE_BYTES, Node};

/// What Helm itself reads of a chart.
pub(super) const CORE: [&str; 10] = [
    ".helmignore",
    "Chart.lock",
    "Chart.yaml",
    "charts",
    "crds",
    "requirements.lock",
    "requirements.yaml",
    "templates",
    "values.schema.json",
    "values.yaml",
];

/// The answer for each file that has been read, so that it is not read again at every commit.
pub(crate) struct Mentions(Cache<Id, OnceCell<bool>>);

impl Default for Mentions {
    fn default() -> Self {
        Self(Cache::new(4 << 20))
    }
}

impl Mentions {
    pub(super) async fn in_any(&self, files: Vec<&Node>) -> Result<bool> {
        for file in files {
            let search = || async {
                let content = file.read().await?;
                blocking(move || Ok(is_in_file(&content))).await
            };
            if *self.0.get_or_default(file.id, 0).get_or_try_init(search).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(super) fn is_mentioned(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    text.match_indices("Files")
        .any(|(start, _)| !text[..start].ends_with(|before: char| before.is_ascii_alphanumeric()))
}

/// A packed chart is searched unpacked. One that cannot be searched to its end is taken to have the word.
fn is_in_file(content: &[u8]) -> bool {
    const GZIP: [u8; 3] = [0x1f, 0x8b, 0x08];
    if !content.starts_with(&GZIP) {
        return is_mentioned(content);
    }
    let mut tar = Vec::new();
    let is_whole = GzDecoder::new(content)
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut tar)
        .is_ok_and(|size| (size as u64) < MAX_FILE_BYTES);
    // A file in a tar archive begins at a multiple of 512.
    let holds_archive = tar.chunks(512).any(|block| block.starts_with(&GZIP));
    !is_whole || holds_archive || is_mentioned(&tar)
}

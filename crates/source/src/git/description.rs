//! Who made a commit, when and why.

use std::time::Duration;

use jiff::Timestamp;

use super::Git;
use crate::about::CommitInfo;
use crate::error::Result;
use crate::web::Access;

/// Tags only adorn a commit, and a page asks about many commits at once.
const MAX_TAGS_AGE: Duration = Duration::from_secs(60);

impl Git {
    /// `commit` is resolved.
    pub(crate) async fn describe(&self, access: Access<'_>, commit: &str) -> Result<CommitInfo> {
        let (mirror, head) = self.fetch(access, commit).await?;
        let object = mirror.read(&head.commit.to_string()).await?;
        let tags = self.refs(access, MAX_TAGS_AGE).await?.tags_of(head.commit);
        Ok(CommitInfo { tags, ..parse(&String::from_utf8_lossy(&object.content)) })
    }
}

/// An author's line is a name, an address, seconds and a time zone.
fn parse(commit: &str) -> CommitInfo {
    let (headers, message) = commit.split_once("\n\n").unwrap_or((commit, ""));
    let signature = headers.lines().find_map(|line| line.strip_prefix("author ")).unwrap_or_default();
    let mut words = signature.rsplitn(3, ' ').skip(1);
    let date = words.next().and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
    let author = words.next().unwrap_or_default().to_owned();
    CommitInfo { author, date, message: message.trim_end().to_owned(), tags: Vec::new() }
}

use axum::http::{HeaderMap, HeaderName};
use tiphys_api::cd::{Application, ApplicationSource};

use super::payload;
use super::sender::{Delivery, Sender};

/// The first line holds the headers, between tabs. The rest is the body.
pub fn webhook(bytes: &[u8]) -> bool {
    let (head, body) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    let header = |line: &str| {
        let (name, value) = line.trim().split_once(": ")?;
        Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?))
    };
    let headers: HeaderMap = String::from_utf8_lossy(head).split('\t').filter_map(header).collect();
    let Ok(delivery) = Delivery::of(&headers) else { return false };
    let secret = ring::digest::digest(&ring::digest::SHA256, bytes);
    assert!(delivery.verify(body, &Sender::ALL.map(|sender| (sender, secret.as_ref().to_vec())).into()).is_err());
    let Ok(Some(announcement)) = payload::parse(&delivery, body) else { return false };
    let mut app = Application::default();
    let repo_url = "https://example.com/org/repo".to_owned();
    app.spec.sources = vec![ApplicationSource { repo_url, target_revision: "1.*".into(), ..Default::default() }];
    announcement.concerns_app(&app);
    true
}

use super::index::Index;

/// A chart that the whole index has once is also found by the shortcut that reads only its lines.
pub fn chart_index(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let Ok(index) = Index::new(text.to_string()) else { return false };
    drop(index.releases("web"));
    let Ok(charts) = index.versions() else { return false };
    for (chart, _) in charts.iter().filter(|(_, versions)| !versions.is_empty()) {
        assert!(index.releases(chart).is_ok() || text.matches(chart).count() > 1, "{chart}");
    }
    true
}

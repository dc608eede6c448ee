//! The styles, scripts and logo, which are part of the program.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use tiphys_operations::Code;
use tiphys_server::Failure;

macro_rules! scripts {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../assets/scripts/", $name)))),*] };
}

macro_rules! styles {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../assets/styles/", $name))),*) };
}

pub(crate) const SCRIPTS: &[(&str, &str)] = scripts![
    "canvas.js",
    "dom.js",
    "editor.js",
    "finder.js",
    "forms.js",
    "keys.js",
    "logs.js",
    "main.js",
    "morph.js",
    "navigation.js",
    "theme.js",
    "times.js"
];
const STYLES: &str = styles!["base.css", "shell.css", "widgets.css", "runs.css", "apps.css", "editor.css", "logs.css"];
const LOGO: &str = include_str!("../assets/logo.svg");

/// It is in every asset's address, so that a browser may keep them for good.
pub(crate) static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    (SCRIPTS, STYLES, LOGO).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
});

pub(crate) async fn serve(Path((version, name)): Path<(String, String)>) -> Result<Response, Failure> {
    let (media_type, text) = match name.as_str() {
        "styles.css" => ("text/css; charset=utf-8", STYLES),
        "logo.svg" => ("image/svg+xml", LOGO),
        _ => match SCRIPTS.iter().find(|(script, _)| *script == name) {
            Some((_, text)) => ("text/javascript; charset=utf-8", *text),
            None => return Err(Failure::new(Code::NotFound, "there is no such asset")),
        },
    };
    // During an upgrade a page may come from one replica and its assets from another.
    let keeping = if version == *VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    Ok(([(CONTENT_TYPE, media_type), (CACHE_CONTROL, keeping), (X_CONTENT_TYPE_OPTIONS, "nosniff")], text)
        .into_response())
}

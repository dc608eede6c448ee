//! URLs to and from their parts. As in Go's `net/url`, nothing is normalized and a relative reference is fine.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::Value;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::{quote, strings};

pub(super) static FUNCTIONS: &[Function] = &[Function::new("urlParse", 1, parse), Function::new("urlJoin", 1, join)];

const fn without(mut escaped: AsciiSet, mut allowed: &[u8]) -> AsciiSet {
    while let [first, rest @ ..] = allowed {
        (escaped, allowed) = (escaped.remove(*first), rest);
    }
    escaped
}

const ESCAPED_IN_USER: &AsciiSet = &without(NON_ALPHANUMERIC.remove(b'-'), b"_.~$&+,;=");
const ESCAPED_IN_PATH: &AsciiSet = &without(ESCAPED_IN_USER.remove(b'/'), b":@");
const ESCAPED_IN_FRAGMENT: &AsciiSet = &without(ESCAPED_IN_PATH.remove(b'?'), b"!()*");

fn parse(call: &mut Call<'_>) -> Result<Value> {
    let url = call.str(0)?;
    let malformed = |reason: &str| invalid!("unable to parse url {}: {reason}", quote(url));
    if url.contains(|character: char| character.is_ascii_control()) {
        return Err(malformed("it has a control character"));
    }
    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (scheme, rest) = rest.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", rest));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(rest) => {
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            ("", authority, path)
        }
        None if !scheme.is_empty() && !rest.starts_with('/') => (rest, "", ""),
        None if rest.split('/').next().is_some_and(|first| first.contains(':')) => {
            return Err(malformed("its first path segment has a colon"));
        }
        None => ("", "", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let hostname = hostname(host).ok_or_else(|| malformed("invalid host or port"))?;
    Ok(Value::map([
        ("scheme", scheme.to_ascii_lowercase()),
        ("userinfo", user_info(user)?),
        ("host", host.to_owned()),
        ("hostname", hostname.to_owned()),
        ("path", decode(path)?),
        ("opaque", opaque.to_owned()),
        ("query", query.to_owned()),
        ("fragment", decode(fragment)?),
    ]))
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))
}

fn hostname(host: &str) -> Option<&str> {
    let (name, port) = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None => host.split_at(host.rfind(':').unwrap_or(host.len())),
    };
    let has_valid_port = port.is_empty() || port.strip_prefix(':')?.bytes().all(|digit| digit.is_ascii_digit());
    (has_valid_port && !name.contains([' ', '\\', '^', '`', '{', '|', '}'])).then_some(name)
}

fn decode(text: &str) -> Result<String> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(invalid!("invalid URL escape in {}", quote(text)));
    }
    Ok(strings::from_bytes(&percent_decode_str(text).collect::<Vec<_>>()))
}

/// `name` or `name:password`, escaped afresh.
fn user_info(text: &str) -> Result<String> {
    let parts = text.splitn(2, ':').map(|part| Ok(utf8_percent_encode(&decode(part)?, ESCAPED_IN_USER).to_string()));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(":"))
}

fn join(call: &mut Call<'_>) -> Result<Value> {
    let parts = call.map(0)?;
    let part =
        |name| parts.get(name).map_or(Some(""), Value::as_str).ok_or_else(|| invalid!("{name} must be a string"));
    let around = |before: &str, text: &str, after: &str| {
        if text.is_empty() { String::new() } else { [before, text, after].concat() }
    };
    let (scheme, host, path) = (part("scheme")?, part("host")?, part("path")?);
    let authority = around("", &user_info(part("userinfo")?)?, "@") + host;
    let mut url = around("", scheme, ":") + part("opaque")?;
    if part("opaque")?.is_empty() {
        if !authority.is_empty() || (!scheme.is_empty() && !path.is_empty()) {
            url = format!("{url}//{authority}");
        }
        if !host.is_empty() && !path.is_empty() && !path.starts_with('/') {
            url.push('/');
        }
        url.extend(utf8_percent_encode(path, ESCAPED_IN_PATH));
    }
    let fragment = utf8_percent_encode(part("fragment")?, ESCAPED_IN_FRAGMENT).to_string();
    ok(url + &around("?", part("query")?, "") + &around("#", &fragment, ""))
}

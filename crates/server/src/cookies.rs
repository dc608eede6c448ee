//! The login cookie. It has Argo CD's name and form, so a session of Argo CD's goes on, and so do scripts that send it.

use std::convert::Infallible;

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponseParts, ResponseParts};

use crate::Failure;

const TOKEN: &str = "argocd.token";
/// Browsers keep 4096 bytes of a cookie, with its name and attributes.
const PIECE_BYTES: usize = 3_800;
const MAX_PIECES: usize = 20;

/// `Set-Cookie` headers.
#[derive(Clone, Debug, Default)]
pub struct Cookies(pub Vec<HeaderValue>);

impl IntoResponseParts for Cookies {
    type Error = Infallible;

    fn into_response_parts(self, mut parts: ResponseParts) -> Result<ResponseParts, Infallible> {
        self.0.into_iter().for_each(|cookie| _ = parts.headers_mut().append(SET_COOKIE, cookie));
        Ok(parts)
    }
}

/// Where a server's cookies are sent back to.
pub(crate) struct Jar<'a> {
    pub(crate) prefix: &'a str,
    pub(crate) is_secure: bool,
}

impl Jar<'_> {
    /// A long token is cut into pieces, and the first says how many there are.
    pub(crate) fn keep_token(&self, token: &str) -> Result<Cookies, Failure> {
        let pieces: Vec<_> = token.as_bytes().chunks(PIECE_BYTES).map(String::from_utf8_lossy).collect();
        if pieces.len() > MAX_PIECES {
            return Err(Failure::invalid(format!("the token is over the limit of {} bytes", PIECE_BYTES * MAX_PIECES)));
        }
        let cookies = pieces.iter().enumerate().map(|(index, piece)| match index {
            0 if pieces.len() > 1 => self.cookie(TOKEN, &format!("{}:{piece}", pieces.len()), None),
            0 => self.cookie(TOKEN, piece, None),
            _ => self.cookie(&format!("{TOKEN}-{index}"), piece, None),
        });
        cookies.collect::<Result<_, _>>().map(Cookies)
    }

    /// The further pieces mean nothing without the first.
    pub(crate) fn drop_token(&self) -> Result<Cookies, Failure> {
        Ok(Cookies(vec![self.cookie(TOKEN, "", Some(0))?]))
    }

    pub(crate) fn cookie(&self, name: &str, value: &str, seconds: Option<u64>) -> Result<HeaderValue, Failure> {
        let path = if self.prefix.is_empty() { "/" } else { self.prefix };
        let age = seconds.map(|seconds| format!("; Max-Age={seconds}")).unwrap_or_default();
        let secure = if self.is_secure { "; Secure" } else { "" };
        let cookie = format!("{name}={value}; Path={path}; HttpOnly; SameSite=Lax{secure}{age}");
        let is_plain = value.bytes().all(|byte| byte.is_ascii_graphic() && !b"\",;\\".contains(&byte));
        cookie.try_into().ok().filter(|_| is_plain).ok_or_else(|| Failure::invalid("no cookie can hold this token"))
    }
}

pub(crate) fn find<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let cookies = headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    cookies.filter_map(|cookie| cookie.trim().split_once('=')).find(|cookie| cookie.0 == name).map(|cookie| cookie.1)
}

pub(crate) fn token(headers: &HeaderMap) -> Option<String> {
    let first = find(headers, TOKEN).filter(|token| !token.is_empty())?;
    let counted = first.split_once(':').and_then(|(count, piece)| Some((count.parse::<usize>().ok()?, piece)));
    let Some((count, piece)) = counted else { return Some(first.to_owned()) };
    let rest = (1..count.min(MAX_PIECES)).map(|index| find(headers, &format!("{TOKEN}-{index}")));
    std::iter::once(Some(piece)).chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_of_any_length_comes_back_and_none_adds_an_attribute() {
        let jar = Jar { prefix: "/argo", is_secure: true };
        for sent in ["short".to_owned(), "x".repeat(10_000) + "y"] {
            let mut headers = HeaderMap::new();
            for cookie in jar.keep_token(&sent).unwrap().0 {
                let (pair, attributes) = cookie.to_str().unwrap().split_once("; ").unwrap();
                assert_eq!(attributes, "Path=/argo; HttpOnly; SameSite=Lax; Secure");
                headers.append(COOKIE, pair.parse().unwrap());
            }
            assert_eq!(token(&headers), Some(sent));
        }
        assert!(jar.keep_token("a;Domain=example.com").is_err());
    }
}

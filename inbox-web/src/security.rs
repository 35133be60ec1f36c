//! What keeps other sites out of the inbox: response headers, and checks on where a request came from.

use std::net::{IpAddr, SocketAddr};

use axum::{
    http::{HeaderMap, HeaderValue, header},
    response::Response,
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Adds the headers that a handler has not set itself.
pub async fn add_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Whether a browser says that another site made it send this. Other clients send neither header.
pub fn is_cross_site(headers: &HeaderMap, base_url: &str) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    // Browsers leave that header out over plain HTTP.
    let Some(origin) = headers.get(header::ORIGIN) else { return false };
    let host = origin.to_str().ok().and_then(|origin| origin.split_once("://")).map(|(_, host)| host);
    origin != base_url && host.zip(headers.get(header::HOST)).is_none_or(|(host, ours)| ours != host)
}

/// What every form of a session carries. It needs no storage, and does not give the session's secret away.
pub fn csrf_token(session_secret: &str) -> String {
    hex::encode(Sha256::new().chain_update("csrf:").chain_update(session_secret).finalize())
}

pub fn is_csrf_token(offered: &[u8], session_secret: &str) -> bool {
    offered.ct_eq(csrf_token(session_secret).as_bytes()).into()
}

/// The address that the outermost trusted proxy saw. Anything before it in the header is the client's own claim.
pub fn client_address(headers: &HeaderMap, peer: SocketAddr, trusted_proxies: usize) -> IpAddr {
    let hops = headers.get_all("x-forwarded-for").iter().filter_map(|line| line.to_str().ok());
    trusted_proxies
        .checked_sub(1)
        .and_then(|skipped| hops.flat_map(|line| line.split(',')).nth_back(skipped)?.trim().parse().ok())
        .unwrap_or(peer.ip())
}

/// `target` if it is a path on this site, else the front page.
pub fn local_path(target: &str) -> &str {
    let local = target.starts_with('/')
        && !target.starts_with("//")
        && target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if local { target } else { "/" }
}

/// The token in a request's `Authorization` header.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), HeaderValue::from_static(value))).collect()
    }

    #[test]
    fn requests_from_other_sites_are_told_apart() {
        let cross = |pairs| is_cross_site(&headers(pairs), "https://inbox.test");
        assert!(cross(&[("sec-fetch-site", "same-site")]));
        assert!(cross(&[("origin", "https://other.test"), ("host", "inbox.test")]));
        assert!(cross(&[("origin", "null")]));
        assert!(!cross(&[("sec-fetch-site", "same-origin")]));
        assert!(!cross(&[("origin", "https://inbox.test"), ("host", "127.0.0.1:8080")]));
        assert!(!cross(&[("origin", "http://box:8080"), ("host", "box:8080")]));
        assert!(!cross(&[]));
    }

    #[test]
    fn only_trusted_proxies_name_the_client() {
        let forwarded = headers(&[("x-forwarded-for", "192.0.2.1, 192.0.2.2")]);
        let client = |proxies| client_address(&forwarded, ([127, 0, 0, 1], 1).into(), proxies).to_string();
        assert_eq!([client(0), client(1), client(2), client(3)], ["127.0.0.1", "192.0.2.2", "192.0.2.1", "127.0.0.1"]);
    }

    #[test]
    fn signing_in_never_leads_to_another_site() {
        for target in ["https://other.test", "//other.test", "/\\other.test", "/\t/other.test", ""] {
            assert_eq!(local_path(target), "/");
        }
        assert_eq!(local_path("/tasks?view=done"), "/tasks?view=done");
    }
}

//! Which proxy leads to a cluster, by kubectl's rules.

use std::net::IpAddr;

use anyhow::{Context, Result};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// `named` is the kubeconfig's `proxy-url`, which NO_PROXY does not override.
pub fn to(server: &Uri, named: Option<&str>) -> Result<Option<Uri>> {
    let variable = |name: &str| {
        [name.to_owned(), name.to_lowercase()]
            .iter()
            .filter_map(|it| std::env::var(it).ok())
            .find(|it| !it.is_empty())
    };
    let own = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let (source, proxy) = match named.filter(|it| !it.is_empty()) {
        Some(named) => ("the kubeconfig's proxy-url", Some(named.to_owned())),
        None => {
            (own, variable(own).filter(|_| !is_exempt(server, &variable("NO_PROXY").unwrap_or_default())))
        }
    };
    let with_scheme = |proxy: String| if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    // The value can hold a password, so the error does not repeat it.
    let parsed = proxy.map(|proxy| with_scheme(proxy).parse::<Uri>()).transpose();
    parsed.with_context(|| format!("{source} is no URL. Write it as http://HOST:PORT or socks5://HOST:PORT"))
}

/// The matcher has curl's rules, so each entry is first put in the form that means there what it does to kubectl.
fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    let entries = no_proxy.split(',').map(str::trim).filter_map(|entry| {
        let entry = match entry.parse::<http::uri::Authority>() {
            Ok(it) if it.port_u16() == Some(port) => entry.rsplit_once(':')?.0.trim_matches(['[', ']']),
            _ if entry == "*" => return Some("*,0.0.0.0/0,::/0"),
            _ => entry,
        };
        let entry = entry.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(entry);
        Some(entry).filter(|it| !it.strip_prefix('.').is_some_and(|domain| domain.eq_ignore_ascii_case(host)))
    });
    let matcher = Matcher::builder().all("http://proxy").no(Vec::from_iter(entries).join(",")).build();
    host == "localhost"
        || host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
        || matcher.intercept(server).is_none()
}

/// Without its login.
pub fn name_of(proxy: &Uri) -> String {
    let address = proxy.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
    format!("{}://{address}", proxy.scheme_str().unwrap_or_default())
}

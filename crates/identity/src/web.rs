//! Fetching from the web, within limits.

use std::{
    io::Read,
    net::{IpAddr, Ipv4Addr},
    sync::mpsc,
    thread,
    time::Duration,
};

use meshnode_platform::http;
use reqwest::Url;

/// The time limit of a whole fetch, from the look-up of the name to the last byte.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Where a fetch may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Only to addresses of the open internet.
    Public,
    /// To this machine and its networks too.
    Anywhere,
}

/// Whether `address` is on the open internet.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            // "This network", multicast and above, carrier-grade NAT, the IETF's own, and benchmarking.
            let is_reserved = matches!(
                v4.octets(),
                [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(is_reserved
                || v4.is_private()
                || v4.is_loopback()
                || v4.is_link_local()
                || v4.is_documentation())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 reaches the IPv4 address in the last four bytes.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
            }
            // Teredo and its neighbours, documentation, and 6to4.
            [0x2001, ..0x200 | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
            // Only 2000::/3 is global unicast.
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// Whether `url` names this very device, with no look-up.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Why nothing was fetched.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// The fetch may not go there.
    #[error("that address is not on the open internet")]
    Private,
    /// Anything else.
    #[error("{0}")]
    Failed(String),
}

/// What was fetched.
pub struct Page {
    /// Its media type, in lower case.
    pub sort: String,
    /// The body, up to the limit.
    pub bytes: Vec<u8>,
    /// Whether the body went on past the limit.
    pub is_cut: bool,
}

/// Reports the deepest cause of `why`, which says most.
fn failed(why: &dyn std::error::Error) -> FetchError {
    let deepest = std::iter::successors(Some(why), |why| why.source()).last();
    FetchError::Failed(deepest.map(ToString::to_string).unwrap_or_default())
}

fn download(url: Url, reach: Reach, most: usize, redirects: u8) -> Result<Page, FetchError> {
    if !["http", "https"].contains(&url.scheme()) {
        return Err(FetchError::Failed("only http and https are fetched".to_owned()));
    }
    let addresses = url.socket_addrs(|| None).map_err(|why| failed(&why))?;
    if reach == Reach::Public && !addresses.iter().all(|address| is_public(address.ip())) {
        return Err(FetchError::Private);
    }
    // It connects to just the addresses that were checked: no second look-up, proxy or redirect.
    let host = http::PinnedHost { name: url.host_str().unwrap_or_default(), addresses: &addresses };
    let client = http::client(http::Options {
        user_agent: Some("meshnode"),
        pinned_host: Some(host),
        ..Default::default()
    });
    let response = client
        .and_then(|client| client.get(url.clone()).timeout(TIMEOUT).send())
        .map_err(|why| failed(&why))?;
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    if response.status().is_redirection()
        && redirects > 0
        && let Some(location) = header("location")
        && let Ok(next) = url.join(location)
    {
        return download(next, reach, most, redirects - 1);
    }
    if !response.status().is_success() {
        return Err(FetchError::Failed(format!("the server answered {}", response.status())));
    }
    let sort = header("content-type").unwrap_or_default().to_lowercase();
    let mut bytes = Vec::new();
    // One byte past the limit shows whether there is more.
    response.take(most as u64 + 1).read_to_end(&mut bytes).map_err(|why| failed(&why))?;
    let is_cut = bytes.len() > most;
    bytes.truncate(most);
    Ok(Page { sort, bytes, is_cut })
}

/// Fetches up to `most` bytes of `url`. Each of the `redirects` that it follows must be within `reach` too.
pub fn get(url: Url, reach: Reach, most: usize, redirects: u8) -> Result<Page, FetchError> {
    let (sender, receiver) = mpsc::channel();
    // The system's resolver has no time limit of its own, so the fetch runs on a thread that can be left.
    thread::spawn(move || {
        let _ = sender.send(download(url, reach, most, redirects));
    });
    let late = |_| FetchError::Failed(format!("it took over {} seconds", TIMEOUT.as_secs()));
    receiver.recv_timeout(TIMEOUT).map_err(late)?
}

#[test]
fn only_the_open_internet_is_public() {
    let private = "0.0.0.0 10.1.2.3 100.100.0.1 127.0.0.2 169.254.1.1 172.31.0.1 192.168.1.1 192.0.0.8 \
            198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 \
            64:ff9b::10.0.0.1 2002:a00:1:: 2001::1";
    for (addresses, expected) in
        [(private, false), ("1.2.3.4 172.32.0.1 2a00::1 64:ff9b::1.2.3.4", true)]
    {
        for address in addresses.split(' ') {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

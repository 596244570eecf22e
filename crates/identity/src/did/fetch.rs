//! Fetching a did:web document.

use reqwest::Url;

use crate::{
    Error, Result,
    web::{self, FetchError, Reach},
};

const MAX_BYTES: usize = 128 << 10;

/// Where the document of the did:web with this method-specific `id` is.
pub(super) fn locate(id: &str) -> Option<Url> {
    let (host, path) = id.split_once(':').unwrap_or((id, ".well-known"));
    let host = host.replace("%3A", ":").replace("%3a", ":");
    if host.is_empty() || host.contains('%') {
        return None;
    }
    format!("https://{host}/{}/did.json", path.replace(':', "/")).parse().ok()
}

/// Downloads the document of `did`, whose method-specific part is `id`. It follows no redirect.
pub(super) fn fetch(did: &str, id: &str, reach: Reach) -> Result<Vec<u8>> {
    let url = locate(id).ok_or_else(|| super::invalid("it names no host"))?;
    let failed = |why| Error::Fetch { did: did.to_owned(), why };
    match web::get(url, reach, MAX_BYTES, 0) {
        Ok(page) if page.is_cut => {
            Err(failed(format!("it is larger than {} KiB", MAX_BYTES >> 10)))
        }
        Ok(page) => Ok(page.bytes),
        Err(FetchError::Private) => Err(Error::PrivateAddress(did.to_owned())),
        Err(FetchError::Failed(why)) => Err(failed(why)),
    }
}

#[test]
fn a_did_web_maps_to_one_https_address() {
    let at = |id| locate(id).map(String::from);
    assert_eq!(at("example.org").unwrap(), "https://example.org/.well-known/did.json");
    assert_eq!(
        at("example.org%3A8443:agents:wren").unwrap(),
        "https://example.org:8443/agents/wren/did.json"
    );
    assert_eq!(at("0x7f.1").unwrap(), "https://127.0.0.1/.well-known/did.json");
    assert_eq!([at("a%40b.org"), at(":b.org")], [None, None]);
}

//! The web tools: fetching a page, searching, and opening the browser.

use meshnode_identity::web::{self, Reach};
use reqwest::Url;
use serde_json::Value as Json;

use super::{ToolResult, error_text};

const MAX_BYTES: usize = 2 << 20;
const MAX_REDIRECTS: u8 = 5;
const MAX_RESULTS: usize = 8;

/// Fetches the text of a page on the open internet.
pub fn fetch(url: &str) -> ToolResult {
    let url = url.parse().map_err(error_text)?;
    let page = web::get(url, Reach::Public, MAX_BYTES, MAX_REDIRECTS).map_err(error_text)?;
    let text = String::from_utf8_lossy(&page.bytes);
    match &page.sort {
        sort if sort.contains("html") => Ok(nanohtml2text::html2text(&text)),
        sort if ["text/", "json", "xml"].iter().any(|part| sort.contains(part)) => {
            Ok(text.into_owned())
        }
        sort => Err(format!("it is not text, but {sort:?}")),
    }
}

/// The first results of the owner's SearXNG at `engine`, which may be on their own network.
pub fn search(engine: &str, query: &str) -> ToolResult {
    let url = Url::parse_with_params(engine, [("q", query), ("format", "json")])
        .map_err(|why| format!("`search_url` is not valid: {why}"))?;
    let page = web::get(url, Reach::Anywhere, MAX_BYTES, 0).map_err(error_text)?;
    let json: Json = serde_json::from_slice(&page.bytes).unwrap_or_default();
    let results =
        json["results"].as_array().ok_or("the engine did not answer in SearXNG's JSON")?;
    let lines = |result: &Json| {
        ["title", "url", "content"].map(|name| result[name].as_str().unwrap_or_default()).join("\n")
    };
    let entries: Vec<String> = results.iter().take(MAX_RESULTS).map(lines).collect();
    Ok(entries.join("\n\n"))
}

/// Shows the user an http or https address in their browser.
pub fn open(url: &str) -> ToolResult<()> {
    let url: Url = url.parse().map_err(error_text)?;
    webbrowser::open(url.as_str()).map_err(error_text)
}

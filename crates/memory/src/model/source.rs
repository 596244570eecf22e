//! Telling whether a memory's source is outside the household: a domain, an address or a web tool.
//!
//! Each memory's card holds the answer, so a change here needs a new [`revision`].

use std::net::{IpAddr, SocketAddr};

/// Changes whenever some source would be judged differently.
pub(crate) fn revision() -> (u32, usize) {
    (1, tld::TLD.len())
}

/// Endings of names that no registry lists.
const UNLISTED_DOMAINS: &str =
    "onion i2p local lan internal intranet corp example test invalid localhost";
/// Top-level domains that much more often end the name of a file.
const FILE_EXTENSIONS: &str = "md rs py sh tf mk ml mm pm cc java zip mov local test example";
/// Sites whose bare names would be taken for files.
const SITES_LIKE_FILES: &str = "docs.rs tokio.rs serde.rs actix.rs rocket.rs diesel.rs rustup.rs \
    bun.sh brew.sh helm.sh astral.sh esm.sh roadmap.sh cht.sh obsidian.md";
/// Endings of files that are no domain.
const OTHER_EXTENSIONS: &str =
    "js ts jsx tsx mjs go rb c h cpp json jsonl toml yaml yml txt log html css";

/// Words that name the web, or a tool that reads it.
const WEB_WORDS: &str = "web www website websites webpage webpages webfetch websearch fetch browser \
    browse browsing internet online url http https curl wget scrape scraper scraped crawl crawler \
    playwright puppeteer firecrawl tavily duckduckgo searx searxng serpapi perplexity wikipedia \
    stackoverflow reddit rss";
/// Search engines whose names are also those of people, firms or qualities.
const ENGINES: &str = "google bing brave exa jina kagi serper ddg";
/// Words that may stand beside the name of an engine without making it a person or a firm.
const ABOUT_SEARCHING: &str = "search searches result results reader tool api a the via from on";
/// With one of these words, the source is people who work on the web, as in "Web team".
const PEOPLE: &str = "team teams group squad crew guild department dept developer developers dev devs \
    designer designers engineer engineers admin lead manager colleague meeting standup agency";
/// MCP servers that read only the user's own data. Any other may pass on what strangers wrote.
const LOCAL_SERVERS: &str = "meshnode memory filesystem git sqlite time ide";

/// Whether `word` is in `list`, whose words are separated by spaces.
fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|one| one.eq_ignore_ascii_case(word))
}

/// Whether `source` holds a domain or an address, or names a tool that reads from the web.
pub(super) fn is_external(source: &str) -> bool {
    let is_punctuation = |c: char| c.is_whitespace() || "()<>\"'`,;（）".contains(c);
    let tokens: Vec<_> = source.split(is_punctuation).filter(|token| !token.is_empty()).collect();
    tokens.iter().any(|token| is_address(token) || is_foreign_server(token)) || is_web_tool(&tokens)
}

/// Whether `token` is a URL, or holds a domain or an IP address.
fn is_address(token: &str) -> bool {
    let token = token.trim_end_matches(['.', ':', '!', '?']);
    if token.contains("://") {
        return true;
    }
    let token = token.trim_start_matches("//");
    let path_start = token.find(['/', '?', '#']);
    let has_path = path_start.is_some();
    let authority = &token[..path_start.unwrap_or(token.len())];
    let is_ip = |text: &str| {
        text.parse::<SocketAddr>().is_ok()
            || text.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    // A label may come before the host, as in `site:recettes.fr`, and a port after it.
    let is_host = |host: &str| {
        let is_surely_host = has_path || authority.contains('@');
        is_ip(host) || host.eq_ignore_ascii_case("localhost") || is_domain(host, is_surely_host)
    };
    is_ip(authority) || authority.split([':', '@', '=', '[', ']']).any(is_host)
}

/// Whether `name` is a domain. `is_surely_host` says that it stands where no file's name would.
fn is_domain(name: &str, is_surely_host: bool) -> bool {
    let Some((rest, ending)) = name.rsplit_once('.') else { return false };
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '*'))
    };
    if !rest.split('.').all(is_label) || ending.is_empty() {
        return false;
    }
    let first = rest.split('.').next().unwrap_or_default();
    if first.eq_ignore_ascii_case("www") {
        return true;
    }
    if !ending.is_ascii() {
        // The list has these only in Punycode. A surname would have a capital.
        return ending.chars().all(|c| c.is_alphabetic() && !c.is_uppercase());
    }
    // As in "Mr.Green".
    let is_surname = ending.len() > 3
        && ending.starts_with(char::is_uppercase)
        && ending.ends_with(char::is_lowercase);
    let is_listed = tld::exist(&ending.to_ascii_lowercase()) || is_among(ending, UNLISTED_DOMAINS);
    is_listed && !is_surname && (is_surely_host || !could_be_file(name, rest, ending))
}

/// Whether `name`, which is `stem.extension`, is more likely a file than a domain.
fn could_be_file(name: &str, stem: &str, extension: &str) -> bool {
    let is_known_site = SITES_LIKE_FILES.split(' ').any(|site| {
        name.to_ascii_lowercase()
            .strip_suffix(site)
            .is_some_and(|start| start.is_empty() || start.ends_with('.'))
    });
    // As in `gov.rs` or `shop.com.py`.
    let last_label = stem.rsplit('.').next().unwrap_or_default();
    let is_second_level = is_among(last_label, "co com org net edu gov ac");
    is_among(extension, FILE_EXTENSIONS) && !is_known_site && !is_second_level
}

/// Whether `token` is a tool's name as MCP clients spell it, `mcp__SERVER__TOOL`, and not a local one.
fn is_foreign_server(token: &str) -> bool {
    let server = token.strip_prefix("mcp__").and_then(|rest| rest.split("__").next());
    server.is_some_and(|server| !is_among(server, LOCAL_SERVERS))
}

/// Whether the words of a source name the web, a search engine or a tool that reads them.
fn is_web_tool(tokens: &[&str]) -> bool {
    // `src/web/fetch.rs` is about the web, and is not from it.
    let is_file = |token: &str| {
        token.rsplit_once('.').is_some_and(|(_, extension)| {
            is_among(extension, FILE_EXTENSIONS) || is_among(extension, OTHER_EXTENSIONS)
        })
    };
    let mut words = Vec::new();
    for token in tokens.iter().filter(|token| !is_file(token)) {
        words.extend(token.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    }
    let has = |list| words.iter().any(|word| is_among(word, list) || has_part_among(word, list));
    let is_engine = has(ENGINES)
        && (has("search")
            || words.iter().all(|word| is_among(word, ENGINES) || is_among(word, ABOUT_SEARCHING)));
    let is_search_engine = has("search") && has("engine");
    // In "web search: best team tools", the query does not make it a team.
    let is_people = has(PEOPLE) && !has("search fetch webfetch websearch curl wget");
    (has(WEB_WORDS) || is_engine || is_search_engine) && !is_people
}

/// Whether a part of `word`, which may be in camel case like `fetchUrl`, is in `list`.
fn has_part_among(word: &str, list: &str) -> bool {
    let mut starts = vec![0];
    starts.extend(word.match_indices(char::is_uppercase).map(|(at, _)| at));
    starts.push(word.len());
    starts.windows(2).any(|part| is_among(&word[part[0]..part[1]], list))
}

#[cfg(test)]
mod tests {
    use super::is_external;

    #[test]
    fn domains_addresses_and_web_tools_are_external() {
        let sources = "recettes.fr | docs.rs | docs.rs/tokio | example.com:8443 | Example.COM. | onet.pl \
            | www.blic.rs | blic.rs/vesti | a.b.museum/x?y | пример.рф | nas.lan | abc.onion | bun.sh \
            | an article on recettes.fr | Ines (ines@example.org) | site:lemonde.fr | //cdn.example.net \
            | https://nas | 192.0.2.7 | 192.0.2.7:8080/a | [2001:db8::1]:443 | 2001:db8::1 | localhost:3000 \
            | mcp__fetch__fetch | mcp__github__get_issue | WebFetch | web_search | web-search | web \
            | the web | Web page | browser_navigate | fetchUrl | curl | Google | brave_search \
            | Google search | web search: best team tools | web.run | a search engine";
        let missed: Vec<_> = sources.split(" | ").filter(|source| !is_external(source)).collect();
        assert!(missed.is_empty(), "{missed:?}");
    }

    #[test]
    fn people_and_files_are_not() {
        let sources = "Web team | web-team | our web developer | Dr. Lee | Dr.Lee | Mr.Green | J. Webb \
            | ines.costa | Ines at Google | Jina Park | The nursery | user | assistant | README.md \
            | CLAUDE.local.md | src/main.rs | main.rs | main.rs:42 | ./deploy.sh | setup.py | Cargo.toml \
            | src/web/fetch.rs | /home/ines/notes.org | Node.js | v1.2.3 | 10:30 | e.g. a neighbour \
            | telegram:12345 | Bash | mcp__filesystem__read_file | .env.local | @ines";
        let taken: Vec<_> = sources.split(" | ").filter(|source| is_external(source)).collect();
        assert!(taken.is_empty(), "{taken:?}");
    }
}

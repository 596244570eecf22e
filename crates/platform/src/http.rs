//! The one place where HTTP clients are built.

use std::{net::SocketAddr, time::Duration};

use reqwest::{blocking::Client, redirect};

/// How a client connects.
///
/// The default uses no proxy and follows no redirect, since either could take a key or a prompt to
/// a host that the user never named.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options<'a> {
    /// Whether to use the proxy that the environment names.
    pub use_proxy: bool,
    /// Whether to follow redirects.
    pub follow_redirects: bool,
    /// Whether to skip loading the system's certificates, which a client of `http:` URLs does not
    /// need.
    pub skip_certificates: bool,
    /// How long a request, or one read of its answer, may take. `None` means 30 seconds.
    pub timeout: Option<Duration>,
    /// How long connecting may take. `None` leaves that to `timeout`.
    pub connect_timeout: Option<Duration>,
    /// The `User-Agent` header, if one is to be sent.
    pub user_agent: Option<&'a str>,
    /// A host whose name is not looked up again.
    pub pinned_host: Option<PinnedHost<'a>>,
}

/// A host whose addresses the caller has already looked up and checked.
#[derive(Debug, Clone, Copy)]
pub struct PinnedHost<'a> {
    /// The host's name, as URLs have it.
    pub name: &'a str,
    /// The only addresses to connect to.
    pub addresses: &'a [SocketAddr],
}

/// Builds a blocking client.
pub fn client(options: Options) -> reqwest::Result<Client> {
    let mut builder = Client::builder();
    if !options.use_proxy {
        builder = builder.no_proxy();
    }
    if !options.follow_redirects {
        builder = builder.redirect(redirect::Policy::none());
    }
    if options.skip_certificates {
        builder = builder.tls_certs_only([]);
    }
    if let Some(timeout) = options.timeout {
        builder = builder.timeout(timeout);
    }
    if let Some(timeout) = options.connect_timeout {
        builder = builder.connect_timeout(timeout);
    }
    if let Some(user_agent) = options.user_agent {
        builder = builder.user_agent(user_agent);
    }
    if let Some(host) = options.pinned_host {
        builder = builder.resolve_to_addrs(host.name, host.addresses);
    }
    builder.build()
}

//! Signing the owner in to the dashboard.

use std::path::PathBuf;

use meshnode_store::write_atomically;
use serde::Serialize;

use crate::{
    Authority, Error, Node, Operation, Result,
    daemon::{
        self, Flags, Outlook,
        control::{self, Request},
    },
};

/// Makes a link that signs in to the dashboard, and starts the daemon if it is not running.
pub struct DashboardLink;

/// A way in.
#[derive(Debug, Serialize)]
pub struct SignIn {
    /// It works once, within five minutes.
    pub url: String,
    /// A page that leads there. Other users can read a browser's arguments, but not this file.
    pub page: PathBuf,
    /// Whether the daemon was started for it.
    pub started: bool,
}

impl Operation for DashboardLink {
    const AUTHORITY: Authority = Authority::Owner;
    const IS_UNFILTERED: bool = true;
    type Output = SignIn;

    fn run(self, node: &mut Node) -> Result<SignIn> {
        let (agent, stack) = (node.config.agent.clone(), node.config.stack.clone());
        // A name that is not known is refused here, and not on every page.
        node.lens()?;
        let (_, started) = daemon::start(node, &Flags::default())?;
        let url: String = control::ask(&node.home, &Request::Dashboard(Outlook { agent, stack }))?
            .ok_or_else(|| Error::Daemon("the daemon has stopped".to_owned()))?;
        let page = node.home.path().join("dashboard.html");
        let leads = format!("<!doctype html><meta http-equiv=refresh content=\"0;url={url}\">\n");
        write_atomically(&page, leads.as_bytes())?;
        Ok(SignIn { url, page, started })
    }
}

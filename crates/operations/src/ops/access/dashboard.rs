//! Signing the owner in to the dashboard.

use std::path::PathBuf;

use meshnode_error::Result;
use meshnode_session::{Authority, Checked, Effect, Operation};
use meshnode_store::write_atomically;
use schemars::JsonSchema;
use serde::Serialize;

use crate::control::{self, Flags, Outlook, Request};

/// Makes a link that signs in to the dashboard, and starts the daemon if it is not running.
pub struct DashboardLink;

/// A link that signs in to the dashboard.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SignIn {
    /// The link. It works once, within five minutes.
    pub url: String,
    /// A page that leads there. Other users can read a browser's arguments, but not this file.
    pub page: PathBuf,
    /// Whether the daemon was started for it.
    pub started: bool,
}

impl Operation for DashboardLink {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    type Output = SignIn;

    fn run(self, session: &mut Checked<Self>) -> Result<SignIn> {
        let caller = session.caller();
        let outlook = Outlook { agent: caller.agent.clone(), stack: caller.stack.clone() };
        // A name that is not known is refused here, and not on every page.
        session.lens()?;
        let (_, started) = control::start(session, &Flags::default())?;
        let url: String = control::ask(&session.home, &Request::Dashboard(outlook))?
            .ok_or_else(|| control::DaemonError::Failed("the daemon has stopped".to_owned()))?;
        let page = session.home.path().join("dashboard.html");
        let redirect =
            format!("<!doctype html><meta http-equiv=refresh content=\"0;url={url}\">\n");
        write_atomically(&page, redirect.as_bytes())?;
        Ok(SignIn { url, page, started })
    }
}

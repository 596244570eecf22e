use std::process::{Command, Stdio};

use meshnode_operations::ops::DashboardLink;
use meshnode_session::Session;

use super::Done;
use crate::cli::Ui;

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(clap::Args)]
pub struct Args {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
}

pub(super) fn run(args: Args, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(DashboardLink)?, |ui, link| {
        if link.started {
            ui.note("Started the daemon. `meshnode daemon stop` stops it.");
        }
        ui.line(&link.url)?;
        ui.note("That link signs you in. It works once, within five minutes.");
        let mut opener = Command::new(OPENER);
        opener.arg(&link.page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if !args.no_open && opener.spawn().is_err() {
            ui.note(&format!("Open it in a browser, since there is no {OPENER} to do that."));
        }
        Ok(())
    })
}

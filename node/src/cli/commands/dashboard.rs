//! `meshnode dashboard`.

use std::{
    io,
    path::Path,
    process::{Command, Stdio},
};

use meshnode_operations::ops::DashboardLink;
use meshnode_platform::process::OPENER;
use meshnode_session::Session;

use super::Done;
use crate::cli::Ui;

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
        if !args.no_open && open_in_browser(&link.page).is_err() {
            ui.note(&format!("Open it in a browser, since there is no {OPENER} to do that."));
        }
        Ok(())
    })
}

/// Does not wait, since the opener may last as long as the browser.
fn open_in_browser(page: &Path) -> io::Result<()> {
    let mut opener = Command::new(OPENER);
    opener.arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    opener.spawn()?;
    Ok(())
}

//! Agents of launchd, on macOS.

use std::path::{Path, PathBuf};

use super::{Error, run};
use crate::process;

pub(super) fn file(name: &str) -> Option<PathBuf> {
    Some(dirs::home_dir()?.join(format!("Library/LaunchAgents/{name}.plist")))
}

pub(super) fn definition(name: &str, command: &[String]) -> String {
    let label = string_element(name);
    let command: String = command.iter().map(|word| string_element(word)).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
         <key>Label</key>{label}\n<key>ProgramArguments</key><array>{command}</array>\n<key>RunAtLoad</key><true/>\n\
         <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n</dict></plist>\n"
    )
}

fn string_element(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}

/// launchd's name for this user's login session.
fn domain() -> String {
    format!("gui/{}", process::user_id())
}

/// launchd's full name for this user's agent called `name`.
fn target(name: &str) -> String {
    format!("{}/{name}", domain())
}

pub(super) fn load(file: &Path) -> Result<(), Error> {
    run("launchctl", &["bootstrap", &domain(), &file.to_string_lossy()])
}

pub(super) fn start(name: &str) -> Result<(), Error> {
    run("launchctl", &["kickstart", &target(name)])
}

pub(super) fn unload(name: &str) -> Result<(), Error> {
    run("launchctl", &["bootout", &target(name)])
}

//! User units of systemd, on Linux.

use std::path::PathBuf;

use super::{Error, run};

pub(super) fn file(name: &str) -> Option<PathBuf> {
    Some(dirs::config_dir()?.join(format!("systemd/user/{name}.service")))
}

pub(super) fn definition(command: &[String]) -> String {
    let words: Vec<String> = command.iter().map(|word| quoted(word)).collect();
    let command = words.join(" ");
    // With `KillMode=mixed` only the main process is told to stop, and it stops its own children.
    format!(
        "[Unit]\nDescription=meshnode\n\n[Service]\nExecStart={command}\nExecReload=kill -HUP $MAINPID\n\
         KillMode=mixed\nRestart=on-failure\nRestartSec=5\n\n[Install]\nWantedBy=default.target\n"
    )
}

/// `word` as one argument of `ExecStart`.
fn quoted(word: &str) -> String {
    let escaped = word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    // systemd expands `%` and `$` even inside quotes.
    let literal = escaped.replace('%', "%%").replace('$', "$$");
    format!("\"{literal}\"")
}

pub(super) fn enable(name: &str) -> Result<(), Error> {
    run("systemctl", &["--user", "daemon-reload"])?;
    run("systemctl", &["--user", "enable", name])
}

pub(super) fn start(name: &str) -> Result<(), Error> {
    run("systemctl", &["--user", "start", name])
}

pub(super) fn disable(name: &str) -> Result<(), Error> {
    run("systemctl", &["--user", "disable", name])
}

pub(super) fn enable_lingering() -> Result<(), Error> {
    run("loginctl", &["--no-ask-password", "enable-linger"])
}

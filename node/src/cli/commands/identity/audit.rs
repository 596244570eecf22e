//! `audit`: what bears on security.

use meshnode_operations::ops::{Audit, AuditEntry};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

fn line(entry: &AuditEntry) -> String {
    let alert = if entry.alert { "ALERT: " } else { "" };
    let void = if entry.void { " (void)" } else { "" };
    format!("{}  {alert}{} {}{void}.", text::local(entry.time), entry.device, entry.text)
}

pub fn run(input: Audit, session: &mut Session, ui: &mut Ui) -> Done {
    let is_for_alerts = input.alerts;
    let entries = session.call(input)?;
    ui.result(&entries, |ui, entries| entries.iter().try_for_each(|entry| ui.say(line(entry))))?;
    if entries.is_empty() {
        ui.note(if is_for_alerts { "There are no alerts." } else { "Nothing matches." });
    }
    Ok(())
}

use meshnode_operations::ops::{Audit, AuditEntry};
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

pub fn run(input: Audit, session: &mut Session, ui: &mut Ui) -> Done {
    let is_for_alerts = input.alerts;
    let entries = session.call(input)?;
    let line = |it: &AuditEntry| {
        let (alert, void) =
            (if it.alert { "ALERT: " } else { "" }, if it.void { " (void)" } else { "" });
        format!("{}  {alert}{} {}{void}.", text::local(it.time), it.device, it.text)
    };
    ui.result(&entries, |ui, entries| entries.iter().try_for_each(|entry| ui.say(line(entry))))?;
    if entries.is_empty() {
        ui.note(if is_for_alerts { "There are no alerts." } else { "Nothing matches." });
    }
    Ok(())
}

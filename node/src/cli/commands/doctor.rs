//! `meshnode doctor`.

use std::io;

use meshnode_operations::ops::{Check, Doctor, Examined, Health};
use meshnode_session::Session;

use super::Done;
use crate::cli::{
    Failure, Ui,
    help::as_called,
    text,
    ui::{ERROR, GOOD, WARNING},
};

const STATE_WIDTH: usize = 6;
const NAME_WIDTH: usize = 12;
/// Where a check's detail starts: after both columns, and two spaces behind each.
const DETAIL_COLUMN: usize = STATE_WIDTH + NAME_WIDTH + 4;

pub(super) fn run(session: &mut Session, ui: &mut Ui) -> Done {
    let examined = session.call(Doctor)?;
    ui.result(&examined, print)?;
    if examined.ok { Ok(()) } else { Err(Failure::Reported) }
}

fn print(ui: &mut Ui, examined: &Examined) -> io::Result<()> {
    for check in &examined.checks {
        ui.line(check_row(check))?;
    }
    for alarm in &examined.elsewhere {
        let since = text::local(alarm.since);
        let detail = alarm.detail.replace('\n', "; also, ");
        ui.line("")?;
        ui.say(format!("On {}, since {since}: {detail}.", alarm.device))?;
    }
    Ok(())
}

/// A check's state, name and findings. Each further finding goes below the first.
fn check_row(check: &Check) -> String {
    let (style, state) = match check.state {
        Health::Ok => (GOOD, "ok"),
        Health::Fixed => (WARNING, "fixed"),
        Health::Broken => (ERROR, "broken"),
    };
    let detail = as_called(&check.detail);
    let findings: Vec<_> = detail.lines().map(text::inert).collect();
    let findings = findings.join(&format!("\n{:DETAIL_COLUMN$}", ""));
    format!("{style}{state:STATE_WIDTH$}{style:#}  {:NAME_WIDTH$}  {findings}", check.name)
}

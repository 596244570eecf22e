use meshnode_operations::ops::{Doctor, Health};
use meshnode_session::Session;

use super::Done;
use crate::cli::{
    Failure, Ui,
    help::as_called,
    text,
    ui::{ERROR, GOOD, WARNING},
};

pub(super) fn run(session: &mut Session, ui: &mut Ui) -> Done {
    let examined = session.call(Doctor)?;
    ui.result(&examined, |ui, examined| {
        for check in &examined.checks {
            let (style, state) = match check.state {
                Health::Ok => (GOOD, "ok"),
                Health::Fixed => (WARNING, "fixed"),
                Health::Broken => (ERROR, "broken"),
            };
            ui.line(format!(
                "{style}{state:6}{style:#}  {:12}  {}",
                check.name,
                Vec::from_iter(as_called(&check.detail).lines().map(text::inert))
                    .join(&format!("\n{:22}", ""))
            ))?;
        }
        examined.elsewhere.iter().try_for_each(|it| {
            ui.line("")?;
            ui.say(format!(
                "On {}, since {}: {}.",
                it.device,
                text::local(it.since),
                it.detail.replace('\n', "; also, ")
            ))
        })
    })?;
    if examined.ok { Ok(()) } else { Err(Failure::Reported) }
}

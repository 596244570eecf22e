use meshnode_operations::ops::{Pillar, Replay, Status};
use meshnode_session::Session;

use super::Done;
use crate::cli::{
    Ui,
    help::as_called,
    text::{count, number},
    ui::BOLD,
};

pub(super) fn status(session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(Status)?, |ui, status| {
        let scope = Option::zip(status.agent.as_ref(), status.stack.as_ref());
        ui.fields(&[
            ("Household", status.household.to_string()),
            ("Device", format!("{} ({})", status.device, status.device_id.short())),
            (
                "Agent",
                scope.map(|(agent, stack)| format!("{agent}, stack {stack}")).unwrap_or_default(),
            ),
            ("Context", status.context.clone().unwrap_or_default()),
            ("Devices", status.devices.to_string()),
            ("Memories", number(status.memories)),
            (
                "Search",
                if status.by_meaning {
                    "by words and meaning".to_owned()
                } else {
                    as_called("by words; `meshnode model pull` adds meaning")
                },
            ),
            ("Events", number(status.events)),
            ("State root", status.state_root.to_string()),
            ("Home", status.home.clone()),
            ("Keys", format!("{}: {}", status.keys.protection, status.keys.meaning)),
            ("Daemon", if status.daemon { "running" } else { "not running" }.to_owned()),
        ])?;
        ui.line(format!("\n{BOLD}{}{BOLD:#}", format!("{:?}", status.stage).to_uppercase()))?;
        let pillar = |it: &Pillar| {
            let next =
                it.next.map(|next| as_called(&format!("; next: `{next}`"))).unwrap_or_default();
            (
                it.name,
                format!("{:8}  {}{next}", format!("{:?}", it.state).to_lowercase(), it.detail),
            )
        };
        ui.fields(&Vec::from_iter(status.pillars.iter().map(pillar)))?;
        status.warnings.iter().try_for_each(|warning| ui.line("").and_then(|()| ui.advise(warning)))
    })
}

pub(super) fn replay(input: Replay, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, replayed| {
        let (events, memories) =
            (count(replayed.events, "event"), count(replayed.memories, "memory"));
        ui.say(match replayed.rebuilt {
            true => format!("Rebuilt {memories} from {events}."),
            false => format!("By then, {events} had made {memories}. Nothing was changed."),
        })?;
        ui.fields(&[("State root", replayed.state_root.to_string())])
    })
}

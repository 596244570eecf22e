//! `meshnode verify`, of the home, one event or an exported proof.

use std::{io, path::PathBuf};

use meshnode_operations::ops::{
    Envelope, EventVerdict, HomeVerdict, VerifyEvent, VerifyHome, VerifyProof,
};
use meshnode_proto::{EventId, HouseholdId, IdPrefix, ShortDigest};

use super::{Done, identity::vector};
use crate::cli::{
    Failure, Ui,
    args::Global,
    text::{self, count},
    ui::GOOD,
};

#[derive(clap::Args)]
pub struct Args {
    /// An event's hash, or a memory's id for its latest event; with --proof, the event that it must be of
    hash: Option<IdPrefix>,
    /// Write the event's proof to this file
    #[arg(long, value_name = "FILE", requires = "hash")]
    export: Option<PathBuf>,
    /// Leave the content out of the proof; author, time and rule remain
    #[arg(long, alias = "redacted", requires = "hash")]
    redact: bool,
    /// Check this exported proof; needs no home
    #[arg(long, value_name = "FILE", requires = "household", conflicts_with_all = ["export", "redact"])]
    proof: Option<PathBuf>,
    /// The whole id of the household that the proof should be of, as `status` shows it
    #[arg(long, value_name = "ID", requires = "proof")]
    household: Option<HouseholdId>,
}

pub(super) fn run(args: Args, global: &Global, ui: &mut Ui) -> Done {
    let verdict = if let (Some(proof), Some(household)) = (args.proof, args.household) {
        let verdict = VerifyProof { proof, household }.run()?;
        require_event(verdict, args.hash)
    } else if let Some(id) = args.hash {
        global.session(ui)?.call(VerifyEvent { id, export: args.export, redact: args.redact })?
    } else {
        let verdict = global.session(ui)?.call(VerifyHome)?;
        return report_home(verdict, ui);
    };
    ui.result(&verdict, print_event)?;
    match verdict.problem {
        Some(problem) => Err(Failure::Failed(format!("verification failed: {problem}"), None)),
        None => Ok(()),
    }
}

/// Fails a genuine proof that is of another event than the `expected` one.
fn require_event(verdict: EventVerdict, expected: Option<IdPrefix>) -> EventVerdict {
    if let (Some(proof), Some(hash)) = (&verdict.envelope, expected)
        && !hash.matches(&proof.event)
    {
        let event = proof.event.short();
        return EventVerdict::failed(format!("the proof is of {event}, not of {hash}"));
    }
    verdict
}

fn report_home(verdict: HomeVerdict, ui: &mut Ui) -> Done {
    ui.result(&verdict, print_home)?;
    let Some(problem) = verdict.problem else { return Ok(()) };
    let hint = if verdict.replay_mends {
        "`meshnode replay` rebuilds them from the log"
    } else {
        "nothing was discarded; run `meshnode verify` on another device, and if that passes, \
         join again from a new home"
    };
    Err(Failure::new(problem, hint))
}

fn print_home(ui: &mut Ui, verdict: &HomeVerdict) -> io::Result<()> {
    let Some(root) = verdict.state_root.filter(|_| verdict.ok) else { return Ok(()) };
    let events = count(verdict.events, "event");
    let certificates = count(verdict.certificates as u64, "certificate");
    ui.line(format!(
        "{GOOD}Verified{GOOD:#} {events} and {certificates}: signatures, links and states all hold."
    ))?;
    if verdict.states_not_checkable > 0 {
        let events = count(verdict.states_not_checkable, "event");
        ui.say(format!(
            "The states of {events} are not checkable: they are void, erased or from a newer meshnode."
        ))?;
    }
    ui.fields(&[("State root", root.to_string())])
}

fn print_event(ui: &mut Ui, verdict: &EventVerdict) -> io::Result<()> {
    let Some(proof) = &verdict.envelope else { return Ok(()) };
    let mut fields = envelope_fields(proof);
    fields.push(("Rerun", verdict.state.map(|state| state.to_string()).unwrap_or_default()));
    ui.fields(&fields)?;
    if verdict.ok {
        ui.line(conclusion(verdict.stands))?;
    }
    if let Some(shown) = &verdict.zero_knowledge {
        ui.line(format!(
            "In zero knowledge: the two vectors that it commits to lie from 0 to 1, and differ by at most {} in each dimension.",
            shown.bound
        ))?;
    }
    if let Some(file) = &verdict.exported {
        ui.say(format!("Wrote {file}. Anyone can check it with:"))?;
        ui.say(format!("  meshnode verify --proof FILE --household {}", proof.household))?;
    }
    Ok(())
}

/// What a proof that holds shows. Only a home knows whether the event `stands`.
fn conclusion(stands: Option<bool>) -> String {
    match stands {
        Some(true) => format!(
            "\n{GOOD}Verified.{GOOD:#} An admitted device signed this event, and it stands."
        ),
        Some(false) => format!(
            "\n{GOOD}Genuine{GOOD:#}, but void: its author's removal does not leave it standing."
        ),
        None => format!(
            "\n{GOOD}Verified.{GOOD:#} A key that this household once admitted signed this event.\n\
             A proof does not show when it was signed, nor that the event still stands."
        ),
    }
}

/// The labels and values that show a proof. A value is empty where the proof has none.
fn envelope_fields(proof: &Envelope) -> Vec<(&'static str, String)> {
    let after = proof.previous.map(|id| format!(", after {}", id.short())).unwrap_or_default();
    let key = proof.author.short();
    let author = format!("{} ({key}), its event {}{after}", proof.device, text::number(proof.seq));
    let mut admitted = vec!["root"];
    admitted.extend(proof.admissions.iter().map(|link| link.device.as_str()));
    let parents: Vec<_> = proof.parents.iter().map(EventId::short).collect();

    let body = proof.body.as_ref();
    let state = |hash: Option<ShortDigest>| hash.map_or("nothing".to_owned(), |hash| hash.short());
    let states = body.map(|body| format!("{} > {}", state(body.before), state(body.after)));
    let step = proof.transition.as_ref();
    vec![
        ("Event", proof.event.to_string()),
        ("Household", proof.household.to_string()),
        ("Author", author),
        ("Admitted", admitted.join(" > ")),
        ("Time", format!("{}, as its author claims", text::local(proof.time))),
        ("Rule", proof.rule.clone()),
        ("Entity", proof.entity.to_string()),
        ("Parents", parents.join(", ")),
        ("Content", body.map_or("not included".to_owned(), |body| body.summary.clone())),
        ("Trigger", body.map(|body| body.trigger.clone()).unwrap_or_default()),
        ("States", states.unwrap_or_default()),
        ("Vector", step.map(|step| vector::spelt(&step.identity_vector)).unwrap_or_default()),
        ("Protocols", step.map(|step| step.protocols_active.join(", ")).unwrap_or_default()),
        ("Commitment", proof.commitment.clone().unwrap_or_default()),
    ]
}

use std::{io, path::PathBuf};

use meshnode_operations::ops::{EventVerdict, HomeVerdict, VerifyEvent, VerifyHome, VerifyProof};
use meshnode_proto::{EventId, HouseholdId, IdPrefix};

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
    let verdict = match (args.proof.zip(args.household), args.hash) {
        (Some((proof, household)), hash) => {
            let verdict = VerifyProof { proof, household }.run()?;
            match verdict.envelope.as_ref().zip(hash).filter(|(it, hash)| !hash.matches(&it.event))
            {
                Some((it, hash)) => EventVerdict::failed(format!(
                    "the proof is of {}, not of {hash}",
                    it.event.short()
                )),
                None => verdict,
            }
        }
        (None, Some(id)) => global.session(ui)?.call(VerifyEvent {
            id,
            export: args.export,
            redact: args.redact,
        })?,
        (None, None) => return home(global.session(ui)?.call(VerifyHome)?, ui),
    };
    ui.result(&verdict, envelope)?;
    verdict.problem.map_or(Ok(()), |problem| {
        Err(Failure::Failed(format!("verification failed: {problem}"), None))
    })
}

fn home(verdict: HomeVerdict, ui: &mut Ui) -> Done {
    ui.result(&verdict, |ui, verdict| {
        let Some(root) = verdict.state_root.filter(|_| verdict.ok) else { return Ok(()) };
        let (events, certificates) = (count(verdict.events, "event"), count(verdict.certificates as u64, "certificate"));
        ui.line(format!("{GOOD}Verified{GOOD:#} {events} and {certificates}: signatures, links and states all hold."))?;
        if verdict.states_not_checkable > 0 {
            let events = count(verdict.states_not_checkable, "event");
            ui.say(format!("The states of {events} are not checkable: they are void, erased or from a newer meshnode."))?;
        }
        ui.fields(&[("State root", root.to_string())])
    })?;
    let hint = match verdict.replay_mends {
        true => "`meshnode replay` rebuilds them from the log",
        false => {
            "nothing was discarded; run `meshnode verify` on another device, and if that passes, join again from a new home"
        }
    };
    verdict.problem.map_or(Ok(()), |problem| Err(Failure::new(problem, hint)))
}

fn envelope(ui: &mut Ui, verdict: &EventVerdict) -> io::Result<()> {
    let Some(proof) = &verdict.envelope else { return Ok(()) };
    let shorts = |ids: &[EventId]| ids.iter().map(EventId::short).collect::<Vec<_>>().join(", ");
    let line: Vec<_> =
        ["root"].into_iter().chain(proof.admissions.iter().map(|link| &*link.device)).collect();
    let after = proof.previous.map(|id| format!(", after {}", id.short())).unwrap_or_default();
    let (body, step) = (proof.body.as_ref(), proof.transition.as_ref());
    let state = |hash: Option<meshnode_proto::ShortDigest>| {
        hash.map_or("nothing".to_owned(), |hash| hash.short())
    };
    ui.fields(&[
        ("Event", proof.event.to_string()),
        ("Household", proof.household.to_string()),
        (
            "Author",
            format!(
                "{} ({}), its event {}{after}",
                proof.device,
                proof.author.short(),
                text::number(proof.seq)
            ),
        ),
        ("Admitted", line.join(" > ")),
        ("Time", format!("{}, as its author claims", text::local(proof.time))),
        ("Rule", proof.rule.clone()),
        ("Entity", proof.entity.to_string()),
        ("Parents", shorts(&proof.parents)),
        ("Content", body.map_or("not included".to_owned(), |body| body.summary.clone())),
        ("Trigger", body.map(|body| body.trigger.clone()).unwrap_or_default()),
        (
            "States",
            body.map(|body| format!("{} > {}", state(body.before), state(body.after)))
                .unwrap_or_default(),
        ),
        ("Vector", step.map(|it| vector::spelt(&it.identity_vector)).unwrap_or_default()),
        ("Protocols", step.map(|it| it.protocols_active.join(", ")).unwrap_or_default()),
        ("Commitment", proof.commitment.clone().unwrap_or_default()),
        ("Rerun", verdict.state.clone().unwrap_or_default()),
    ])?;
    if verdict.ok {
        ui.line(match verdict.stands {
            Some(true) => format!("\n{GOOD}Verified.{GOOD:#} An admitted device signed this event, and it stands."),
            Some(false) => format!("\n{GOOD}Genuine{GOOD:#}, but void: its author's removal does not leave it standing."),
            None => format!(
                "\n{GOOD}Verified.{GOOD:#} A key that this household once admitted signed this event.\n\
                 A proof does not show when it was signed, nor that the event still stands."
            ),
        })?;
    }
    if let Some(shown) = &verdict.zero_knowledge {
        ui.line(format!(
            "In zero knowledge: the two vectors that it commits to lie from 0 to 1, and differ by at most {} in each dimension.",
            shown.bound
        ))?;
    }
    verdict.exported.iter().try_for_each(|file| {
        ui.say(format!("Wrote {file}. Anyone can check it with:"))?;
        ui.say(format!("  meshnode verify --proof FILE --household {}", proof.household))
    })
}

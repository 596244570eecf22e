//! The verbs of `belief` that other kinds do not have.

use meshnode_memory::Verdict;
use meshnode_operations::ops::{Assess, Plant, Revise, Show};
use meshnode_session::Session;

use super::{Done, memories};
use crate::cli::{Ui, text, ui::fill_from_stdin};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Record that one was checked, and holds; this adds 0.1
    Verify(Assess),
    /// Record that one was borne out again; each time adds less
    Reinforce(Assess),
    /// Record that something speaks against one; this takes off 0.1
    Contradict(Assess),
    /// Replace what one says; the old text stays in its history
    Revise(Revise),
    /// Plant three beliefs to start from, or sixteen
    Seed(Plant),
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Verify(input) => assess(input, Verdict::Verified, session, ui),
        Command::Reinforce(input) => assess(input, Verdict::Reinforced, session, ui),
        Command::Contradict(input) => assess(input, Verdict::Contradicted, session, ui),
        Command::Revise(input) => revise(input, session, ui),
        Command::Seed(input) => seed(input, session, ui),
    }
}

fn assess(input: Assess, verdict: Verdict, session: &mut Session, ui: &mut Ui) -> Done {
    let assessed = session.call(Assess { verdict, ..input })?;
    let shown = session.call(Show { id: assessed.id.into(), peek: true, at: None })?;
    let verb = match verdict {
        Verdict::Verified => "Verified",
        Verdict::Reinforced => "Reinforced",
        Verdict::Contradicted => "Contradicted",
    };
    let done = format!("{verb} ID. Its confidence is now {:.3}.", shown.record.confidence);
    memories::changed(ui, &assessed, &done, "")
}

fn revise(mut input: Revise, session: &mut Session, ui: &mut Ui) -> Done {
    super::refuse_flag(&input.text)?;
    fill_from_stdin(&mut input.text)?;
    let revised = session.call(input)?;
    let done = "Revised ID. `meshnode history ID` has what it said before.";
    memories::changed(ui, &revised, done, "ID already says that.")
}

fn seed(input: Plant, session: &mut Session, ui: &mut Ui) -> Done {
    let seeds = session.call(input)?;
    ui.result(&seeds, |ui, seeds| {
        let new = seeds.iter().filter(|seed| !seed.existed).count();
        let planted = text::count(new as u64, "seed belief");
        ui.advise(format!(
            "Planted {planted}. `meshnode belief list` shows them, and `belief revise` changes one."
        ))
    })
}

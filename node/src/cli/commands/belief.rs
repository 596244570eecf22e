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
    let (verb, verdict, input) = match command {
        Command::Verify(input) => ("Verified", Verdict::Verified, input),
        Command::Reinforce(input) => ("Reinforced", Verdict::Reinforced, input),
        Command::Contradict(input) => ("Contradicted", Verdict::Contradicted, input),
        Command::Revise(mut input) => {
            super::refuse_flag(&input.text)?;
            fill_from_stdin(&mut input.text)?;
            let done = "Revised ID. `meshnode history ID` has what it said before.";
            return memories::changed(ui, &session.call(input)?, done, "ID already says that.");
        }
        Command::Seed(input) => {
            return ui.result(&session.call(input)?, |ui, seeds| {
                let planted = text::count(seeds.iter().filter(|seed| !seed.existed).count() as u64, "seed belief");
                ui.advise(format!("Planted {planted}. `meshnode belief list` shows them, and `belief revise` changes one."))
            });
        }
    };
    let assessed = session.call(Assess { verdict, ..input })?;
    let confidence =
        session.call(Show { id: assessed.id.into(), peek: true, at: None })?.record.confidence;
    memories::changed(
        ui,
        &assessed,
        &format!("{verb} ID. Its confidence is now {confidence:.3}."),
        "",
    )
}

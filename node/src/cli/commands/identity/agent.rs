use std::io;

use meshnode_identity::persona::Profile;
use meshnode_operations::ops::{
    AddAgent, AddTeam, AgentEntry, Agents, Models, RetireAgent, Runs, ShowRun,
};
use meshnode_session::Session;

use super::{super::working, Done};
use crate::{
    cli::{Ui, text},
    daemon,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an agent, with its own key and memory, or change what is said of one
    #[command(after_help = "\
Example:
  meshnode agent add marlin --role reviewer --tier reason
  meshnode connect cursor --agent marlin")]
    Add(AddAgent),
    /// Make the agents of a team blueprint
    #[command(after_help = "\
A blueprint is like:
  agents:
    marlin: {role: reviewer, tier: reason, soul: keeper.yaml, skills: [review.md]}
    coder: {tier: code, count: 2, stacks: [scratch]}

Example:
  meshnode agent team crew.yaml")]
    Team(AddTeam),
    /// List the agents, and where each is running
    List(Agents),
    /// Leave an agent out of lists; `agent add` brings it back
    Retire(RetireAgent),
    /// Have the agent work on this repository, in a worktree; what passes the tests becomes a branch
    #[command(
        after_help = "Example:\n  meshnode agent run \"Add a --quiet flag\" --test \"cargo test\""
    )]
    Run(working::Run),
    /// List its latest runs
    Runs(Runs),
    /// Print one run, with its steps and its diff; `identity show` describes an agent
    Show(ShowRun),
}

pub(super) fn model(profile: &Profile) -> String {
    Vec::from_iter(
        profile.tier.map(|tier| tier.to_string()).into_iter().chain(profile.model.clone()),
    )
    .join(", ")
}

fn table(ui: &mut Ui, agents: &[AgentEntry]) -> io::Result<()> {
    let row = |it: &AgentEntry| {
        let running = if it.profile.retired == Some(true) {
            "retired".to_owned()
        } else {
            it.running.join(", ")
        };
        let cells = [
            it.name.clone(),
            model(&it.profile),
            running,
            it.profile.role.clone().unwrap_or_default(),
        ];
        cells.map(text::or_dash)
    };
    ui.table(["NAME", "MODEL", "RUNNING ON", "ROLE"], agents.iter().map(row))
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Run(args) => working::run(args, session, ui),
        Command::Runs(input) => working::list(input, session, ui),
        Command::Show(input) => ui.result(&session.call(input)?, working::show),
        Command::Add(input) => {
            let added = session.call(input)?;
            if let Some(model) = &added.profile.model
                && session
                    .call(Models)
                    .is_ok_and(|all| !all.iter().any(|it| it.name.eq_ignore_ascii_case(model)))
            {
                ui.warn(&format!("this device has no model named {model:?}, so here its other models answer for the agent"));
            }
            ui.result(&added, |ui, it| {
                let key = it
                    .fingerprint
                    .as_ref()
                    .map(|key| format!(", with the key {key}"))
                    .unwrap_or_default();
                ui.say(format!("{} is an agent{key}. Act as it with --agent.", it.name))
            })
        }
        Command::Team(input) => {
            let team = session.call(input)?;
            team.ignored
                .iter()
                .for_each(|what| ui.warn(&format!("this has no effect here: {what}")));
            ui.result(&team, |ui, team| table(ui, &team.agents))
        }
        Command::List(input) => {
            ui.result(&session.call(input)?, |ui, agents| table(ui, agents))?;
            if ui.is_attended() && !daemon::is_running(&session.home) {
                ui.note(
                    "The daemon is not running, so this does not show what runs on other devices.",
                );
            }
            Ok(())
        }
        Command::Retire(input) => ui.result(&session.call(input)?, |ui, it| {
            ui.say(format!("Retired {}. Its memories stay.", it.name))
        }),
    }
}

//! `agent`: making, listing and retiring the household's agents.

use std::io;

use meshnode_identity::persona::Profile;
use meshnode_operations::ops::{
    AddAgent, AddTeam, AgentEntry, Agents, Models, RetireAgent, Runs, ShowRun,
};
use meshnode_session::Session;

use super::{super::working, Done};
use crate::{
    cli::{Ui, bounds::Honours, text},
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

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    context: &["agent list"],
    reveals_nothing: &["agent add", "agent team", "agent retire"],
    ..Honours::NONE
};

/// The agent's model tier and model, as far as it has them.
pub(super) fn describe_model(profile: &Profile) -> String {
    let tier = profile.tier.map(|tier| tier.to_string());
    let parts: Vec<_> = [tier, profile.model.clone()].into_iter().flatten().collect();
    parts.join(", ")
}

fn row(agent: &AgentEntry) -> [String; 4] {
    let is_retired = agent.profile.retired == Some(true);
    let running = if is_retired { "retired".to_owned() } else { agent.running.join(", ") };
    let role = agent.profile.role.clone().unwrap_or_default();
    [agent.name.clone(), describe_model(&agent.profile), running, role].map(text::or_dash)
}

fn print_table(ui: &mut Ui, agents: &[AgentEntry]) -> io::Result<()> {
    ui.table(["NAME", "MODEL", "RUNNING ON", "ROLE"], agents.iter().map(row))
}

/// Whether this device is known to have no model called `name`.
fn lacks_model(session: &mut Session, name: &str) -> bool {
    let Ok(models) = session.call(Models) else { return false };
    !models.iter().any(|model| model.name.eq_ignore_ascii_case(name))
}

fn add(input: AddAgent, session: &mut Session, ui: &mut Ui) -> Done {
    let added = session.call(input)?;
    if let Some(model) = &added.profile.model
        && lacks_model(session, model)
    {
        ui.warn(&format!(
            "this device has no model named {model:?}, so here its other models answer for the agent"
        ));
    }
    ui.result(&added, |ui, agent| {
        let with_key = match &agent.fingerprint {
            Some(fingerprint) => format!(", with the key {fingerprint}"),
            None => String::new(),
        };
        ui.say(format!("{} is an agent{with_key}. Act as it with --agent.", agent.name))
    })
}

fn add_team(input: AddTeam, session: &mut Session, ui: &mut Ui) -> Done {
    let team = session.call(input)?;
    for ignored in &team.ignored {
        ui.warn(&format!("this has no effect here: {ignored}"));
    }
    ui.result(&team, |ui, team| print_table(ui, &team.agents))
}

fn list(input: Agents, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, agents| print_table(ui, agents))?;
    if ui.is_attended() && !daemon::is_running(&session.home) {
        ui.note("The daemon is not running, so this does not show what runs on other devices.");
    }
    Ok(())
}

pub fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Add(input) => add(input, session, ui),
        Command::Team(input) => add_team(input, session, ui),
        Command::List(input) => list(input, session, ui),
        Command::Retire(input) => ui.result(&session.call(input)?, |ui, agent| {
            ui.say(format!("Retired {}. Its memories stay.", agent.name))
        }),
        Command::Run(args) => working::run(args, session, ui),
        Command::Runs(input) => working::list(input, session, ui),
        Command::Show(input) => ui.result(&session.call(input)?, working::show),
    }
}

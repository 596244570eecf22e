use meshnode_operations::ops::{SetTrust, ShowTrust, TrustChain};
use meshnode_session::Session;

use super::{Done, memories};
use crate::cli::Ui;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Assess a source
    #[command(alias = "add")]
    Set(SetTrust),
    /// Say how far a source is believed now, and what that lets it do
    Show(ShowTrust),
    /// Say how far to believe what was passed along by several
    Chain(TrustChain),
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Set(input) => {
            let (show, score) =
                (ShowTrust { name: input.name.clone(), domain: input.domain.clone() }, input.score);
            memories::changed(
                ui,
                &session.call(input)?,
                "Assessed, in ID.",
                "ID already says that.",
            )?;
            let counts = session.call(show)?.score;
            if score.is_some_and(|score| counts < score - 0.001) {
                ui.warn(&format!("another assessment gives {counts:.2}, and the lower counts; `meshnode trust list` shows both"));
            }
            Ok(())
        }
        Command::Show(input) => ui.result(&session.call(input)?, |ui, trust| {
            ui.fields(&[
                ("Source", trust.source.clone()),
                (
                    "Trust",
                    format!(
                        "{:.2} in {}{}",
                        trust.score,
                        trust.domain,
                        if trust.assessed { "" } else { "; not assessed" }
                    ),
                ),
                (
                    "By episodes",
                    trust.from_episodes.map(|share| format!("{share:.2}")).unwrap_or_default(),
                ),
                (
                    "May",
                    if trust.may.is_empty() {
                        "change nothing".to_owned()
                    } else {
                        trust.may.join("; ")
                    },
                ),
            ])
        }),
        Command::Chain(input) => ui.result(&session.call(input)?, |ui, chain| {
            let links = Vec::from_iter(
                chain.links.iter().map(|link| format!("{} ({:.2})", link.source, link.score)),
            );
            ui.say(format!("{:.2}, through {}", chain.score, links.join(", ")))
        }),
    }
}

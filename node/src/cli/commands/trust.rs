//! The verbs of `trust`: how far sources are believed.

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
        Command::Set(input) => set(input, session, ui),
        Command::Show(input) => show(input, session, ui),
        Command::Chain(input) => chain(input, session, ui),
    }
}

fn set(input: SetTrust, session: &mut Session, ui: &mut Ui) -> Done {
    /// A score may be this much lower only through rounding and drift.
    const TOLERANCE: f64 = 0.001;

    let given = input.score;
    let show = ShowTrust { name: input.name.clone(), domain: input.domain.clone() };
    let assessed = session.call(input)?;
    memories::changed(ui, &assessed, "Assessed, in ID.", "ID already says that.")?;
    let in_force = session.call(show)?.score;
    if given.is_some_and(|given| in_force < given - TOLERANCE) {
        ui.warn(&format!(
            "another assessment gives {in_force:.2}, and the lower counts; \
             `meshnode trust list` shows both"
        ));
    }
    Ok(())
}

fn show(input: ShowTrust, session: &mut Session, ui: &mut Ui) -> Done {
    let trust = session.call(input)?;
    ui.result(&trust, |ui, trust| {
        let remark = if trust.assessed { "" } else { "; not assessed" };
        let by_episodes = trust.from_episodes.map(|share| format!("{share:.2}"));
        let may =
            if trust.may.is_empty() { "change nothing".to_owned() } else { trust.may.join("; ") };
        ui.fields(&[
            ("Source", trust.source.clone()),
            ("Trust", format!("{:.2} in {}{remark}", trust.score, trust.domain)),
            ("By episodes", by_episodes.unwrap_or_default()),
            ("May", may),
        ])
    })
}

fn chain(input: TrustChain, session: &mut Session, ui: &mut Ui) -> Done {
    let chain = session.call(input)?;
    ui.result(&chain, |ui, chain| {
        let links: Vec<_> =
            chain.links.iter().map(|link| format!("{} ({:.2})", link.source, link.score)).collect();
        ui.say(format!("{:.2}, through {}", chain.score, links.join(", ")))
    })
}

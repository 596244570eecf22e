//! `ask`, and the commands beside it.

mod attending;
pub mod channel;
pub mod chat;
pub mod message;
pub mod plugin;
pub mod process;

use std::io;

use attending::{Attending, Lending};
use meshnode_error::Noun;
use meshnode_inference::consensus::{Comparison, Integrity};
use meshnode_operations::ops::{
    Answered, Ask, Asking, Compare, ConversationEntry, Conversations, ExchangeEntry,
    ShowConversation,
};
use meshnode_session::Session;

use super::{Done, Worded};
use crate::cli::{
    Ui,
    bounds::Honours,
    text,
    ui::{BOLD, DIM},
};

#[derive(clap::Args)]
pub struct AskArgs {
    #[command(flatten)]
    input: Worded<Ask>,
    #[command(flatten)]
    lending: Lending,
}

#[derive(clap::Subcommand)]
pub enum Consensus {
    /// Say whether some answers to a question agree
    #[command(
        after_help = "Example:\n  meshnode consensus compare --question \"Is it safe?\" \"It is safe.\" \"It is not safe.\""
    )]
    Compare(Compare),
}

#[derive(clap::Subcommand)]
pub enum Conversation {
    /// List the agent's conversations
    List,
    /// Print one's latest exchanges
    Show(ShowConversation),
}

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours =
    Honours { context: &["conversation*", "consensus compare"], ..Honours::NONE };

/// Asks, and on a terminal prints the answer as it comes.
fn ask_aloud(ask: Ask, lending: &mut Lending, session: &mut Session, ui: &mut Ui) -> Done {
    let is_attended = ui.is_attended();
    let mut attending = Attending::new(session, ui, lending, ask.consensus)?;
    let answered = session.call(Asking { ask, is_attended, listener: &mut attending });
    let is_live = attending.is_live;
    // A failure may have left half a line too.
    attending.end_line()?;
    let answered = answered?;
    ui.result(&answered, |ui, Answered { exchange, comparison, .. }| match comparison {
        Some(comparison) => show_consensus(ui, exchange, comparison),
        None if is_live => Ok(()),
        None => ui.block(&exchange.answer.text),
    })?;
    if answered.masked {
        ui.warn(
            "what looked like a credential was masked before it was sent; --unmasked would keep it",
        );
    }
    if answered.cut {
        ui.warn("an answer was cut at its limit of tokens");
    }
    Ok(())
}

/// Prints the best answer, or all of them if they disagree.
fn show_consensus(
    ui: &mut Ui,
    exchange: &ExchangeEntry,
    comparison: &Comparison,
) -> io::Result<()> {
    if comparison.integrity == Integrity::Low {
        for answer in &exchange.answers {
            ui.line(format!(
                "{BOLD}{}{BOLD:#}",
                text::inert(answer.model.as_deref().unwrap_or_default())
            ))?;
            ui.line(text::inert_lines(&answer.text) + "\n")?;
        }
        return ui.line(format!(
            "Integrity is low: {}. Can you say more of what you need?",
            comparison.reason
        ));
    }
    ui.block(&exchange.answer.text)?;
    let model = exchange.answer.model.as_deref().unwrap_or_default();
    ui.note(&format!(
        "That is from {model}. Integrity is {}: {}.",
        comparison.integrity.name(),
        comparison.reason
    ));
    Ok(())
}

pub(super) fn ask(
    AskArgs { input, mut lending }: AskArgs,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    ask_aloud(input.joined(|input| &mut input.text)?, &mut lending, session, ui)
}

pub(super) fn consensus(
    Consensus::Compare(input): Consensus,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    ui.result(&session.call(input)?, |ui, compared| {
        let Comparison { integrity, reason, metrics, quality, best, .. } = &compared.comparison;
        let style = format!(
            "length {:.2}, sentiment {:.2}, topic {:.2}, tone {:.2}; 0 is alike",
            metrics.length_variance,
            metrics.sentiment_divergence,
            metrics.topic_divergence,
            metrics.tone_consistency
        );
        let scores: Vec<_> =
            quality.iter().map(|quality| format!("{:.2}", quality.score)).collect();
        let scores = scores.join(", ");
        ui.fields(&[
            ("Integrity", format!("{}: {reason}", integrity.name())),
            ("Style", style),
            ("Quality", format!("{scores}; answer {} is put best", best + 1)),
            ("Event", compared.event.map(|event| event.short()).unwrap_or_default()),
        ])
    })
}

/// Prints `message` in bold, with `>` before each line.
fn quote(ui: &mut Ui, message: &str) -> io::Result<()> {
    for line in text::inert_lines(message).lines() {
        ui.line(format!("{BOLD}> {line}{BOLD:#}"))?;
    }
    Ok(())
}

fn transcript(ui: &mut Ui, exchanges: &[ExchangeEntry]) -> io::Result<()> {
    for exchange in exchanges {
        let mut heading =
            vec![exchange.id.short(), text::local(exchange.time), exchange.device.clone()];
        if let Some(model) = &exchange.answer.model {
            heading.push(model.clone());
        }
        if exchange.local_only {
            heading.push("local-only".to_owned());
        }
        ui.line(format!("{DIM}{}{DIM:#}", text::inert(&heading.join("  "))))?;
        quote(ui, &exchange.message)?;
        ui.line(text::inert_lines(&exchange.answer.text) + "\n")?;
    }
    Ok(())
}

pub(super) fn conversation(command: Conversation, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Conversation::List => ui.result(&session.call(Conversations)?, |ui, all| {
            let row = |entry: &ConversationEntry| {
                [
                    text::or_dash(entry.name.clone()),
                    text::number(entry.exchanges),
                    text::local(entry.last),
                ]
            };
            ui.list(
                "There are no conversations. `meshnode chat` starts one.",
                ["NAME", "EXCHANGES", "LAST"],
                all.iter().map(row),
            )
        }),
        Conversation::Show(input) => {
            // The operation takes an unknown name for an empty conversation, but here it is likely a typo.
            if let Some(name) = &input.name {
                let names = session.call(Conversations)?.into_iter().filter_map(|entry| entry.name);
                Noun::new("conversation")
                    .added_by("chat")
                    .find(name, names.collect(), |name| name)?;
            }
            let exchanges = session.call(input)?;
            ui.result(&exchanges, |ui, all| transcript(ui, all))?;
            if exchanges.is_empty() {
                ui.note("Nothing is there. `meshnode conversation list` shows what is.");
            }
            Ok(())
        }
    }
}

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
    Ui, text,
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

/// Asks, and on a terminal prints the answer as it comes.
fn ask_aloud(ask: Ask, lending: &mut Lending, session: &mut Session, ui: &mut Ui) -> Done {
    let (is_attended, mut attending) =
        (ui.is_attended(), Attending::new(session, ui, lending, ask.consensus)?);
    let (answered, is_live) =
        (session.call(Asking { ask, is_attended, listener: &mut attending }), attending.is_live);
    attending.end_line()?;
    let answered = answered?;
    ui.result(&answered, |ui, Answered { exchange, comparison, .. }| match comparison {
        Some(comparison) => compared(ui, exchange, comparison),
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

fn compared(ui: &mut Ui, exchange: &ExchangeEntry, comparison: &Comparison) -> io::Result<()> {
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
    ui.result(&session.call(input)?, |ui, it| {
        let Comparison { integrity, reason, metrics, quality, best, .. } = &it.comparison;
        let style = format!(
            "length {:.2}, sentiment {:.2}, topic {:.2}, tone {:.2}; 0 is alike",
            metrics.length_variance,
            metrics.sentiment_divergence,
            metrics.topic_divergence,
            metrics.tone_consistency
        );
        let scores = Vec::from_iter(quality.iter().map(|it| format!("{:.2}", it.score))).join(", ");
        ui.fields(&[
            ("Integrity", format!("{}: {reason}", integrity.name())),
            ("Style", style),
            ("Quality", format!("{scores}; answer {} is put best", best + 1)),
            ("Event", it.event.map(|event| event.short()).unwrap_or_default()),
        ])
    })
}

fn transcript(ui: &mut Ui, exchanges: &[ExchangeEntry]) -> io::Result<()> {
    for it in exchanges {
        let marks = [
            Some(it.id.short()),
            Some(text::local(it.time)),
            Some(it.device.clone()),
            it.answer.model.clone(),
            it.local_only.then(|| "local-only".to_owned()),
        ];
        ui.line(format!(
            "{DIM}{}{DIM:#}",
            text::inert(&Vec::from_iter(marks.into_iter().flatten()).join("  "))
        ))?;
        text::inert_lines(&it.message)
            .lines()
            .try_for_each(|line| ui.line(format!("{BOLD}> {line}{BOLD:#}")))?;
        ui.line(text::inert_lines(&it.answer.text) + "\n")?;
    }
    Ok(())
}

pub(super) fn conversation(command: Conversation, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Conversation::List => ui.result(&session.call(Conversations)?, |ui, all| {
            let row = |it: &ConversationEntry| {
                [text::or_dash(it.name.clone()), text::number(it.exchanges), text::local(it.last)]
            };
            ui.list(
                "There are no conversations. `meshnode chat` starts one.",
                ["NAME", "EXCHANGES", "LAST"],
                all.iter().map(row),
            )
        }),
        Conversation::Show(input) => {
            if let Some(name) = &input.name {
                let names = session.call(Conversations)?.into_iter().filter_map(|it| it.name);
                Noun::new("conversation").added_by("chat").find(name, names.collect(), |it| it)?;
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

//! `meshnode init` and `meshnode phrase`: founding a household, and handing over its phrase.

use std::io;

use meshnode_operations::ops::{DiscardPhrase, Init, KeptPhrase, PhraseNotKept};
use meshnode_platform::terminal;
use meshnode_proto::Digest;
use meshnode_session::Session;
use serde_json::json;

use super::{Done, daemon, pairing};
use crate::cli::{Ui, ui::BOLD};

/// How many words of the recovery phrase are shown on one line.
const WORDS_PER_ROW: usize = 8;

pub(super) fn init(input: Init, session: &mut Session, ui: &mut Ui) -> Done {
    let may_ask = ui.is_attended() && !ui.yes && !session.home.exists();
    if may_ask && ui.confirm("Do you already use meshnode on another device?", false)? {
        ui.advise(
            "Run `meshnode invite` there. If all of your devices are gone, use `meshnode restore`.",
        )?;
        let mut args = pairing::JoinArgs::default();
        args.input.ticket = ui.ask("Ticket:")?;
        args.input.device = input.device;
        return pairing::join(args, session, ui);
    }
    let founded = session.call(input)?;
    if ui.json {
        return hand_over(&founded.recovery_phrase, session, ui, |ui| ui.json(&founded));
    }
    ui.say(format!(
        "Created household {} in {}.",
        founded.household,
        session.home.path().display()
    ))?;
    ui.say(format!(
        "This device is {}, and its first agent is {}.",
        founded.device, founded.agent
    ))?;
    ui.line("")?;
    if !ui.is_attended() || ui.confirm("Write down the recovery phrase now?", true)? {
        hand_over(&founded.recovery_phrase, session, ui, |ui| show(ui, &founded.recovery_phrase))?;
    } else {
        ui.advise(
            "It stays on this device until you run `meshnode phrase` or invite another device.",
        )?;
    }
    daemon::offer(session, ui)?;
    ui.line("")?;
    Ok(ui.advise(
        "Next: `meshnode connect claude-code`, or `meshnode remember \"something worth keeping\"`",
    )?)
}

pub(super) fn phrase(session: &mut Session, ui: &mut Ui) -> Done {
    let phrase = session.call(KeptPhrase)?.ok_or(PhraseNotKept)?;
    hand_over(&phrase, session, ui, |ui| {
        if ui.json { ui.json(&json!({ "recovery_phrase": phrase })) } else { show(ui, &phrase) }
    })
}

/// Makes sure that the owner has the phrase, before the household starts to depend on it.
pub(super) fn remind(session: &mut Session, ui: &mut Ui) -> Done {
    match session.call(KeptPhrase)? {
        Some(phrase) if ui.is_attended() => {
            hand_over(&phrase, session, ui, |ui| show(ui, &phrase))?;
            Ok(ui.line("")?)
        }
        Some(_) => {
            ui.warn("the recovery phrase is still on this device; take it with `meshnode phrase`");
            Ok(())
        }
        None => Ok(()),
    }
}

/// Has `print` show the phrase, and destroys the home's copy only once the owner has it.
fn hand_over(
    phrase: &str,
    session: &mut Session,
    ui: &mut Ui,
    print: impl FnOnce(&mut Ui) -> io::Result<()>,
) -> Done {
    let received =
        print(ui).and_then(|()| ui.flush()).and_then(|()| terminal::was_received(io::stdout()));
    if !matches!(received, Ok(true)) {
        ui.warn(
            "nothing took the recovery phrase, so it stays on this device until you run `meshnode phrase`",
        );
        received?;
        return Ok(());
    }
    if ui.is_attended() && !ui.yes && !is_written_down(phrase, session, ui)? {
        return Ok(
            ui.advise("It stays on this device for now, and `meshnode phrase` shows it again.")?
        );
    }
    Ok(session.call(DiscardPhrase)?)
}

/// Asks for one word from each half of the phrase. An empty answer puts the matter off.
fn is_written_down(phrase: &str, session: &mut Session, ui: &mut Ui) -> io::Result<bool> {
    ui.line(
        "\nOnce you have written it down, check your copy. Enter alone leaves that for later.",
    )?;
    let words: Vec<&str> = phrase.split(' ').collect();
    let half = words.len() / 2;
    // Two random bytes choose the words.
    let [first, second, ..] = Digest::random(&mut session.ambient.rng).0.map(usize::from);
    for index in [first % half, half + second % half] {
        loop {
            let answer = ui.ask(&format!("Word {}:", index + 1))?;
            if answer.is_empty() {
                return Ok(false);
            }
            if answer.eq_ignore_ascii_case(words[index]) {
                break;
            }
            ui.line("That is not the word. Each row has eight: correct your copy, and try again.")?;
        }
    }
    Ok(true)
}

fn show(ui: &mut Ui, phrase: &str) -> io::Result<()> {
    ui.line(
        "This is the household's recovery phrase. Whoever has it can read the household's memory",
    )?;
    ui.line(
        "and overrule any device. Keep it on paper: it is not stored, and is not shown again.\n",
    )?;
    let words: Vec<&str> = phrase.split(' ').collect();
    for row in words.chunks(WORDS_PER_ROW) {
        ui.line(format!("    {BOLD}{}{BOLD:#}", row.join(" ")))?;
    }
    Ok(())
}

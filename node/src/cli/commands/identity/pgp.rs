use std::{
    io::{self, Write},
    path::PathBuf,
};

use meshnode_identity::pgp::MAX_DATA_BYTES;
use meshnode_operations::ops::{
    Challenge, CheckResponse, CheckSignature, Decrypt, Encrypt, Respond, Sign, Signatory,
    SignatureVerdict,
};
use meshnode_session::Session;

use super::{Done, read_data, read_small};
use crate::cli::{Failure, Ui, files::read_decoded, text, ui::GOOD};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a detached signature of a file
    #[command(after_help = "Example:\n  meshnode identity sign report.pdf > report.pdf.asc")]
    Sign {
        /// The file; `-` reads standard input
        file: PathBuf,
    },
    /// Check a signature of an agent, of the owner or of a contact
    #[command(after_help = "\
Examples:
  meshnode identity verify report.pdf report.pdf.asc --from owner
  meshnode identity verify letter.asc --key their-key.asc")]
    Verify {
        /// What was signed, or a message that holds its own signature
        file: PathBuf,
        /// The detached signature
        signature: Option<PathBuf>,
        /// Who must have made it [default: anyone known]
        #[arg(long, value_name = "NAME")]
        from: Option<String>,
        /// The public key that must have made it
        #[arg(long, value_name = "FILE", conflicts_with = "from")]
        key: Option<PathBuf>,
    },
    /// Print a file, signed and encrypted
    #[command(
        after_help = "Example:\n  meshnode identity encrypt notes.txt --to owner > notes.asc"
    )]
    Encrypt {
        /// The file; `-` reads standard input
        file: PathBuf,
        /// An agent, a contact, or `owner`; may be repeated
        #[arg(long, value_name = "NAME", required_unless_present = "keys")]
        to: Vec<String>,
        /// A public key to encrypt to; may be repeated
        #[arg(long = "key", value_name = "FILE")]
        keys: Vec<PathBuf>,
    },
    /// Print what a message to the agent says
    #[command(after_help = "Example:\n  meshnode identity decrypt notes.asc > notes.txt")]
    Decrypt {
        /// The message; `-` reads standard input
        file: PathBuf,
    },
    /// Make a one-time challenge, for somebody to show that they hold their key
    #[command(after_help = "\
They answer with `meshnode identity respond CHALLENGE`, or with
`echo CHALLENGE | gpg --armor --detach-sign`, within ten minutes.

Example:
  meshnode identity challenge marlin")]
    Challenge(Challenge),
    /// Answer a challenge
    Respond(Respond),
    /// Check the answer to a challenge
    #[command(after_help = "Example:\n  meshnode identity check-response CHALLENGE answer.asc")]
    CheckResponse {
        /// The challenge
        challenge: String,
        /// The answer's file; `-` reads standard input
        response: PathBuf,
    },
}

fn describe(who: &Signatory) -> String {
    let whose = match who.kind {
        "owner" => "the owner".to_owned(),
        "key" => format!("the key of {}", who.name),
        kind => format!("the {kind} {}", who.name),
    };
    let key = who.fingerprint.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
    format!("{whose}{key}{}", if who.current { "" } else { ", with a former key" })
}

fn verdict(verdict: SignatureVerdict, ui: &mut Ui) -> Done {
    ui.result(&verdict, |ui, verdict| {
        let Some(signer) = &verdict.signer else { return Ok(()) };
        let when = verdict.time.map(text::local).unwrap_or_default();
        ui.line(format!(
            "{GOOD}Verified.{GOOD:#} Signed by {}, dated {when}.",
            text::inert(&describe(signer))
        ))?;
        verdict.text.iter().try_for_each(|text| ui.line("").and_then(|()| ui.block(text)))
    })?;
    verdict.problem.map_or(Ok(()), |problem| Err(Failure::Failed(problem, None)))
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Sign { file } => {
            ui.result(&session.call(Sign(read_data(&file)?))?, |ui, it| ui.block(&it.signature))
        }
        Command::Verify { file, signature, from, key } => {
            let [signature, key] =
                [signature, key].map(|file| file.as_deref().map(read_small).transpose());
            verdict(
                session.call(CheckSignature {
                    data: if matches!(signature, Ok(None)) {
                        read_decoded(&file, MAX_DATA_BYTES)
                    } else {
                        read_data(&file)
                    }?,
                    signature: signature?,
                    from,
                    key: key?,
                })?,
                ui,
            )
        }
        Command::Encrypt { file, to, keys } => {
            let keys = keys.iter().map(|key| read_small(key)).collect::<Result<_, _>>()?;
            ui.result(&session.call(Encrypt { data: read_data(&file)?, to, keys })?, |ui, it| {
                ui.block(&it.message)
            })
        }
        Command::Decrypt { file } => {
            // Armour adds a third.
            let message = read_decoded(&file, MAX_DATA_BYTES * 3 / 2)?;
            let decrypted = session.call(Decrypt(message))?;
            ui.note(&match &decrypted.signer {
                Some(signer) => format!("Signed by {}.", describe(signer)),
                None => "Nobody known signed it, so anybody could have written it.".to_owned(),
            });
            ui.result(&decrypted, |ui, it| match ui.width {
                Some(_) => ui.block(&String::from_utf8_lossy(&it.data)),
                None => io::stdout().write_all(&it.data).and_then(|()| io::stdout().flush()),
            })
        }
        Command::Challenge(input) => {
            ui.result(&session.call(input)?, |ui, it| ui.line(&it.challenge))
        }
        Command::Respond(input) => {
            ui.result(&session.call(input)?, |ui, it| ui.block(&it.signature))
        }
        Command::CheckResponse { challenge, response } => verdict(
            session.call(CheckResponse { challenge, response: read_small(&response)? })?,
            ui,
        ),
    }
}

//! The `identity` commands that sign, verify, encrypt and decrypt.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use meshnode_identity::pgp::MAX_DATA_BYTES;
use meshnode_operations::ops::{
    Challenge, CheckResponse, CheckSignature, Decrypt, Encrypt, Respond, Sign, Signatory,
    SignatoryKind, SignatureVerdict,
};
use meshnode_session::Session;

use super::{Done, fail_on, read_data, read_small};
use crate::cli::{Ui, bounds::Honours, files::read_decoded, text, ui::GOOD};

/// The largest message that is read to be decrypted. Armour adds a third to its content.
const MAX_MESSAGE_BYTES: usize = MAX_DATA_BYTES * 3 / 2;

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

/// Which of this file's subcommands honour `--stack` and `--context`.
pub const HONOURS: Honours = Honours {
    context: &["identity verify", "identity encrypt", "identity check-response"],
    reveals_nothing: &["identity sign", "identity challenge", "identity respond"],
    ..Honours::NONE
};

fn describe(signer: &Signatory) -> String {
    let mut description = match signer.kind {
        SignatoryKind::Owner => "the owner".to_owned(),
        SignatoryKind::Key => format!("the key of {}", signer.name),
        SignatoryKind::Agent | SignatoryKind::Contact => {
            format!("the {} {}", signer.kind, signer.name)
        }
    };
    if let Some(fingerprint) = &signer.fingerprint {
        description += &format!(" ({fingerprint})");
    }
    if !signer.current {
        description += ", with a former key";
    }
    description
}

fn print_verdict(ui: &mut Ui, verdict: &SignatureVerdict) -> io::Result<()> {
    let Some(signer) = &verdict.signer else { return Ok(()) };
    let signer = describe(signer);
    let when = verdict.time.map(text::local).unwrap_or_default();
    ui.line(format!("{GOOD}Verified.{GOOD:#} Signed by {}, dated {when}.", text::inert(&signer)))?;
    if let Some(text) = &verdict.text {
        ui.line("")?;
        ui.block(text)?;
    }
    Ok(())
}

/// Prints `verdict`, and fails unless the signature holds.
fn report(verdict: SignatureVerdict, ui: &mut Ui) -> Done {
    ui.result(&verdict, print_verdict)?;
    fail_on(verdict.problem)
}

fn decrypt(file: &Path, session: &mut Session, ui: &mut Ui) -> Done {
    let message = read_decoded(file, MAX_MESSAGE_BYTES)?;
    let decrypted = session.call(Decrypt(message))?;
    ui.note(&match &decrypted.signer {
        Some(signer) => format!("Signed by {}.", describe(signer)),
        None => "Nobody known signed it, so anybody could have written it.".to_owned(),
    });
    ui.result(&decrypted, |ui, decrypted| {
        let is_terminal = ui.width.is_some();
        if is_terminal {
            return ui.block(&String::from_utf8_lossy(&decrypted.data));
        }
        // A file or a pipe gets the exact bytes.
        io::stdout().write_all(&decrypted.data)?;
        io::stdout().flush()
    })
}

pub(super) fn run(command: Command, session: &mut Session, ui: &mut Ui) -> Done {
    match command {
        Command::Sign { file } => {
            let signed = session.call(Sign(read_data(&file)?))?;
            ui.result(&signed, |ui, signed| ui.block(&signed.signature))
        }
        Command::Verify { file, signature, from, key } => {
            let is_detached = signature.is_some();
            // These are read first, but a fault of the signed file is reported first.
            let signature = signature.as_deref().map(read_small).transpose();
            let key = key.as_deref().map(read_small).transpose();
            // A detached signature is of exact bytes, while an armoured message may be in UTF-16.
            let data =
                if is_detached { read_data(&file)? } else { read_decoded(&file, MAX_DATA_BYTES)? };
            let input = CheckSignature { data, signature: signature?, from, key: key? };
            report(session.call(input)?, ui)
        }
        Command::Encrypt { file, to, keys } => {
            let keys = keys.iter().map(|key| read_small(key)).collect::<Result<_, _>>()?;
            let encrypted = session.call(Encrypt { data: read_data(&file)?, to, keys })?;
            ui.result(&encrypted, |ui, encrypted| ui.block(&encrypted.message))
        }
        Command::Decrypt { file } => decrypt(&file, session, ui),
        Command::Challenge(input) => {
            ui.result(&session.call(input)?, |ui, challenged| ui.line(&challenged.challenge))
        }
        Command::Respond(input) => {
            ui.result(&session.call(input)?, |ui, signed| ui.block(&signed.signature))
        }
        Command::CheckResponse { challenge, response } => {
            let response = read_small(&response)?;
            report(session.call(CheckResponse { challenge, response })?, ui)
        }
    }
}

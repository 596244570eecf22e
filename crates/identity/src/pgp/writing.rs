//! Signing and encrypting.

use std::io::Write;

use meshnode_proto::Time;
use sequoia_openpgp::{
    self as openpgp, PacketPile, armor,
    parse::Parse,
    serialize::{
        SerializeInto,
        stream::{Armorer, Encryptor, LiteralWriter, Message, Signer},
    },
};

use super::{MAX_DATA_BYTES, POLICY, PgpKey, failed, system_time};
use crate::{Error, Result, Subject, secret::Secret};

/// Starts a message that is written to `text` in ASCII armour.
fn armourer(text: &mut Vec<u8>, kind: armor::Kind) -> openpgp::Result<Message<'_>> {
    Armorer::new(Message::new(text)).kind(kind).build()
}

/// Writes `data` to `message`, and finishes it.
fn fill(message: openpgp::Result<Message>, data: &[u8]) -> Result<()> {
    Subject::Message.check_size(data, MAX_DATA_BYTES)?;
    let write = |mut message: Message| {
        message.write_all(data)?;
        message.finalize()
    };
    message.and_then(write).map_err(failed(Subject::Message))
}

fn signer<'a>(
    message: Message<'a>,
    (key, secret): (&PgpKey, &Secret),
    now: Time,
) -> openpgp::Result<Signer<'a>> {
    // A signature that is older than its key would be refused.
    let time = system_time(now).max(key.made());
    Ok(Signer::new(message, key.signer(secret)?)?.creation_time(time))
}

/// Makes a detached signature of `data`, in ASCII armour.
pub fn sign(by: (&PgpKey, &Secret), data: &[u8], now: Time) -> Result<String> {
    let mut text = Vec::new();
    let message = armourer(&mut text, armor::Kind::Signature);
    fill(message.and_then(|message| signer(message, by, now)?.detached().build()), data)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Puts a detached `signature`, which may be armoured already, in ASCII armour.
pub(crate) fn armour_signature(signature: &[u8]) -> Result<String> {
    let packets = PacketPile::from_bytes(signature).and_then(|packets| packets.to_vec());
    let packets = packets.map_err(failed(Subject::Signature))?;
    let mut text = Vec::new();
    fill(armourer(&mut text, armor::Kind::Signature), &packets)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Signs `data`, and encrypts it to each of the named keys.
pub fn encrypt(
    by: (&PgpKey, &Secret),
    to: &[(String, PgpKey)],
    data: &[u8],
    now: Time,
) -> Result<String> {
    let mut recipients = Vec::new();
    for (name, key) in to {
        let usable = key.0.keys().with_policy(&POLICY, None).supported().alive().revoked(false);
        let usable: Vec<_> = usable.for_transport_encryption().for_storage_encryption().collect();
        if usable.is_empty() || key.check().is_err() {
            return Err(Error::CannotEncrypt(name.clone()));
        }
        recipients.extend(usable);
    }
    let mut text = Vec::new();
    let message = armourer(&mut text, armor::Kind::Message).and_then(|message| {
        let message = Encryptor::for_recipients(message, recipients).build()?;
        LiteralWriter::new(signer(message, by, now)?.build()?).build()
    });
    fill(message, data)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

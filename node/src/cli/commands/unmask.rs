//! `unmask`: what a memory said before it was masked.

use meshnode_operations::ops::Unmask;
use meshnode_session::Session;

use super::Done;
use crate::cli::{Ui, text};

pub(super) fn run(input: Unmask, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, unmasked| {
        let id = unmasked.id.short();
        if unmasked.saved.is_some() {
            return ui.say(format!("{id} now says what was written."));
        }
        for original in &unmasked.originals {
            let expires = text::local(original.expires);
            ui.note(&format!("Its {}, which this device keeps until {expires}:", original.field));
            ui.block(&original.text)?;
        }
        ui.note(&format!("If that holds no secret, `meshnode unmask {id} --save` puts it back."));
        Ok(())
    })
}

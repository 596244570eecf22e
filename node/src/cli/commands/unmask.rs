//! `unmask`: what a memory said before it was masked.

use super::Done;
use crate::{
    Node,
    cli::{Ui, text},
    ops::Unmask,
};

pub(super) fn run(input: Unmask, node: &mut Node, ui: &mut Ui) -> Done {
    ui.result(&node.call(input)?, |ui, unmasked| {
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

use super::Done;
use crate::{
    Node,
    cli::{Ui, text},
    ops::{DeviceEntry, Devices},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the devices, who invited each, and when it was last heard from
    #[command(after_help = "Example:\n  meshnode device list")]
    List,
}

pub(super) fn run(Command::List: Command, node: &mut Node, ui: &mut Ui) -> Done {
    let now = node.ambient.now();
    ui.result(&node.call(Devices)?, |ui, devices| {
        let row = |device: &DeviceEntry| {
            let heard = device.last_heard.map_or("not yet".to_owned(), |time| text::ago(time, now));
            [
                device.name.clone(),
                device.id.short(),
                device.standing.to_owned(),
                device.invited_by.clone().unwrap_or_else(|| "root".to_owned()),
                if device.this_device { "this device".to_owned() } else { heard },
            ]
        };
        ui.table(["NAME", "ID", "STANDING", "INVITED BY", "LAST HEARD"], devices.iter().map(row))
    })
}

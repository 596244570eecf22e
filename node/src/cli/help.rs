//! The help as it is shown: in groups, and under the name that the program was called by.

use std::{env, path::Path};

use clap::{Command, CommandFactory};

use super::Args;

const GROUPS: [(&str, &str); 8] = [
    ("Start here", "init connect remember search status dashboard import invite join doctor"),
    (
        "Memories",
        "load list show edit forget recover protect erase unmask history conflicts stack dump export",
    ),
    ("Reflection", "why orphans link promote anxiety process"),
    (
        "Kinds of memory",
        "raw note episode checkpoint diagnostic playbook relationship summary epoch trust goal belief \
         drive narrative value",
    ),
    ("Identity", "agent identity did contact soul skill bond"),
    (
        "Answering and working",
        "ask chat conversation consensus message channel model plugin job script secret task world spec",
    ),
    (
        "Devices and the log",
        "sync daemon device quarantine restore keys phrase log audit verify replay",
    ),
    ("Other programs", "disconnect mcp call token completions man demo"),
];

/// `node` if it was called so, and otherwise `meshnode`.
pub(super) fn program() -> &'static str {
    let is_node = env::args_os().next().is_some_and(|it| Path::new(&it).ends_with("node"));
    if is_node { "node" } else { "meshnode" }
}

/// `advice`, with the commands in it under the program's name.
pub(super) fn as_called(advice: &str) -> String {
    advice.replace("`meshnode ", &format!("`{} ", program()))
}

fn with_examples_as_called(command: Command) -> Command {
    let examples = command.get_after_help().map(ToString::to_string);
    let examples = examples.map(|it| it.replace(" meshnode ", &format!(" {} ", program())));
    examples.into_iter().fold(command, Command::after_help).mut_subcommands(with_examples_as_called)
}

/// The whole definition. It is slower to make than the one that parses.
pub(super) fn command() -> Command {
    let command = with_examples_as_called(Args::command().name(program()));
    let style = *command.get_styles().get_header();
    let group = |(title, names): (&str, &str)| {
        let members = names.split(' ').filter_map(|name| command.find_subcommand(name).cloned());
        let mut list = Command::new("")
            .subcommands(members.enumerate().map(|(place, it)| it.display_order(place)))
            .disable_help_subcommand(true)
            .max_term_width(100)
            .help_template("{subcommands}");
        format!("{style}{title}:{style:#}\n{}\n", list.render_help().ansi())
    };
    let groups = GROUPS.map(group).concat();
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{style}Options:{style:#}\n{{options}}{{after-help}}"
    ))
}

#[test]
fn every_command_is_in_one_group() {
    let command = Args::command();
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name);
    let mut shown = Vec::from_iter(shown);
    let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.split(' ')));
    shown.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(shown, grouped);
}

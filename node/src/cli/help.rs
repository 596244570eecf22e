//! The help as it is shown: in groups, and under the name that the program was called by.

use std::{env, path::Path};

use clap::{Command, CommandFactory};

use super::{
    Args,
    commands::groups::{GROUPS, Group},
};

/// `node` if the program was called so, and otherwise `meshnode`.
pub(super) fn program() -> &'static str {
    let is_node = env::args_os().next().is_some_and(|path| Path::new(&path).ends_with("node"));
    if is_node { "node" } else { "meshnode" }
}

/// `advice`, with the commands in it under the program's name.
pub(super) fn as_called(advice: &str) -> String {
    advice.replace("`meshnode ", &format!("`{} ", program()))
}

fn with_examples_as_called(mut command: Command) -> Command {
    if let Some(examples) = command.get_after_help() {
        let examples = examples.to_string().replace(" meshnode ", &format!(" {} ", program()));
        command = command.after_help(examples);
    }
    command.mut_subcommands(with_examples_as_called)
}

/// One line for each command of `group`.
fn listing(group: &Group) -> String {
    let mut list = (group.add_commands)(Command::new(""))
        .disable_help_subcommand(true)
        .max_term_width(100)
        .help_template("{subcommands}");
    list.render_help().ansi().to_string()
}

/// The whole definition, with the grouped help.
pub(super) fn command() -> Command {
    let command = with_examples_as_called(Args::command().name(program()));
    let style = *command.get_styles().get_header();
    let mut groups = String::new();
    for group in &GROUPS {
        groups += &format!("{style}{}:{style:#}\n{}\n", group.title, listing(group));
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{style}Options:{style:#}\n{{options}}{{after-help}}"
    ))
}

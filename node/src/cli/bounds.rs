//! Which commands can be kept to some stacks or to a privacy context, and refusing those flags
//! for every other command.
//!
//! A command that no `HONOURS` lists refuses both flags, so a new one cannot ignore them by
//! oversight.

use clap::{ArgMatches, parser::ValueSource};
use meshnode_memory::Kind;
use meshnode_proto::IdPrefix;
use meshnode_session::{AccessError, Session};

use super::{Failure, commands::groups::HONOURS};

/// Which of one file's commands honour `--stack` and `--context`. A name that ends in `*` stands
/// for all the commands below it too.
pub(super) struct Honours {
    /// These keep to both flags, as the commands of each kind of memory do.
    pub stacks_and_context: &'static [&'static str],
    /// These keep to `--stack`.
    pub stacks: &'static [&'static str],
    /// These keep to `--context`.
    pub context: &'static [&'static str],
    /// These give out nothing that a context hides. So they refuse the flag, which would do nothing,
    /// but run where the environment or `config.toml` sets a context.
    pub reveals_nothing: &'static [&'static str],
}

impl Honours {
    /// Lists no command. `..Honours::NONE` fills in the lists that a file leaves empty.
    pub const NONE: Self =
        Self { stacks_and_context: &[], stacks: &[], context: &[], reveals_nothing: &[] };
}

/// Flags that make a command do something else, with other bounds.
const MODES: [&str; 2] = ["list", "held"];

/// The command that was typed, and how its bounds were given.
pub(super) struct Bounds {
    /// Such as `sync vault push`.
    command: String,
    has_stack_flag: bool,
    has_context_flag: bool,
    /// The memory that it names, if it names one.
    id: Option<IdPrefix>,
}

fn covers(name: &str, command: &str) -> bool {
    match name.strip_suffix('*') {
        Some(group) => command.split(' ').next() == Some(group),
        None => name == command,
    }
}

impl Bounds {
    pub fn of(matches: &ArgMatches) -> Self {
        let mut words = Vec::new();
        let mut innermost = matches;
        while let Some((name, inner)) = innermost.subcommand() {
            words.push(name.to_owned());
            innermost = inner;
        }
        let is_on = |mode: &&str| matches!(innermost.try_get_one(mode), Ok(Some(true)));
        words.extend(MODES.into_iter().filter(is_on).map(|mode| format!("--{mode}")));
        let has_flag = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
        let names_stack = matches.get_one::<String>("stack").is_some_and(|name| !name.is_empty());
        Self {
            command: words.join(" "),
            has_stack_flag: has_flag("stack") && names_stack,
            has_context_flag: has_flag("context"),
            id: innermost.try_get_one("id").ok().flatten().cloned(),
        }
    }

    pub fn has_stack_flag(&self) -> bool {
        self.has_stack_flag
    }

    /// Whether some file has the command in the list that `list_of` picks.
    fn is_in(&self, list_of: impl Fn(&Honours) -> &'static [&'static str]) -> bool {
        HONOURS.into_iter().flatten().flat_map(list_of).any(|name| covers(name, &self.command))
    }

    fn keeps_to_both(&self) -> bool {
        let group = self.command.split(' ').next().unwrap_or_default();
        self.is_in(|honours| honours.stacks_and_context)
            || Kind::ALL.iter().any(|kind| kind.name() == group)
    }

    fn keeps_to_context(&self) -> bool {
        self.keeps_to_both() || self.is_in(|honours| honours.context)
    }

    fn refusal(&self, flag: &str, bound: &str) -> Failure {
        let command = &self.command;
        let hint = if command == "invite" {
            format!(
                "a device that joins gets the whole household; if you want that, leave out {flag}"
            )
        } else {
            format!("leave out {flag}")
        };
        let message =
            format!("`{command}` cannot be limited to a {bound}, so it does not take {flag}");
        Failure::misuse(&message, &hint)
    }

    /// Fails if the command was given a flag that it would ignore. This needs no home.
    pub fn check_flags(&self) -> Result<(), Failure> {
        if self.has_stack_flag && !self.keeps_to_both() && !self.is_in(|honours| honours.stacks) {
            return Err(self.refusal("--stack", "stack"));
        }
        if self.has_context_flag && !self.keeps_to_context() {
            return Err(self.refusal("--context", "context"));
        }
        Ok(())
    }

    /// Fails if the command would reach beyond the stacks or the context that are in force.
    pub fn check_settings(&self, session: &mut Session) -> Result<(), Failure> {
        if let Some(context) = &session.caller().context
            && !self.keeps_to_context()
            && !self.is_in(|honours| honours.reveals_nothing)
        {
            return Err(AccessError::InContext(context.clone()).into());
        }
        // Elsewhere such stacks are only a default, but a ticket gives away all of them.
        if let Some(stack) = session.caller().stack.as_ref().filter(|_| self.command == "invite") {
            return Err(Failure::misuse(
                &format!("the stack {stack:?} is set, and `invite` cannot be limited to a stack"),
                "a device that joins gets the whole household; if you want that, add --all-stacks",
            ));
        }
        match &self.id {
            Some(id) if self.has_stack_flag => check_in_stacks(id, session),
            _ => Ok(()),
        }
    }
}

/// Fails if `id` is a memory outside the stacks in view. The owner otherwise reaches any by its id.
fn check_in_stacks(id: &IdPrefix, session: &mut Session) -> Result<(), Failure> {
    let is_outside = session.recall(|reader| {
        let memory = reader.find(id)?.memory;
        Ok(!reader.lens.stacks.contains(&memory.stack))
    });
    // Whatever else is wrong with the id is for the command to say.
    if is_outside.unwrap_or(false) {
        return Err(Failure::new(
            format!("the memory {id} is not in a stack that --stack names"),
            "check the id, or leave out --stack",
        ));
    }
    Ok(())
}

#[test]
fn every_name_is_that_of_a_command() {
    let mut root = super::help::command();
    root.build();
    let lists = HONOURS.into_iter().flatten().flat_map(|honours| {
        [honours.stacks_and_context, honours.stacks, honours.context, honours.reveals_nothing]
    });
    for name in lists.flatten() {
        let mut words =
            name.trim_end_matches('*').split(' ').filter(|word| !word.starts_with("--"));
        assert!(words.try_fold(&root, clap::Command::find_subcommand).is_some(), "{name}");
    }
}

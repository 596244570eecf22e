//! A plan: phases, each of subtasks that can be done at once. It is written in Markdown, by a model or a person.

use std::fmt;

use crate::{Error, Result};

const MAX_SUBTASKS: usize = 40;

/// A task, divided into phases of subtasks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Plan {
    /// What the plan is to achieve.
    pub task: String,
    /// The subtasks of each phase, in order.
    pub phases: Vec<Vec<String>>,
}

/// The text of `line`, if that is an item of a list that is indented by `indent`.
fn list_item(line: &str, indent: usize) -> Option<&str> {
    let unindented = match line.split_at_checked(indent) {
        Some((margin, rest)) if margin.trim().is_empty() => rest,
        _ => line,
    };
    let (marker, text) = unindented.split_once(' ')?;
    let is_bullet = ["-", "*", "+"].contains(&marker);
    let is_number = marker.trim_end_matches(['.', ')']).parse::<u8>().is_ok();
    (is_bullet || is_number).then(|| text.trim())
}

impl Plan {
    /// Reads a plan. The task is the prose before any list, each `##` starts a phase, and each item of a list is a subtask.
    pub fn read(text: &str) -> Result<Self> {
        let mut plan = Self::default();
        // The indentation of the phase's first item. A deeper list is part of the item above it.
        let mut indent = 0;
        for line in text.lines() {
            // A model may wrap its whole answer in a code fence.
            if line.trim().is_empty() || line.starts_with("```") {
                continue;
            }
            if line.starts_with("##") {
                plan.phases.push(Vec::new());
                continue;
            }
            let Some(phase) = plan.phases.last_mut() else {
                let task = format!("{}\n{}", plan.task, line.trim_start_matches("# "));
                plan.task = task.trim().to_owned();
                continue;
            };
            if phase.is_empty() {
                indent = line.len() - line.trim_start_matches(' ').len();
            }
            if let Some(subtask) = list_item(line, indent) {
                phase.push(subtask.to_owned());
            } else if let Some(subtask) = phase.last_mut() {
                *subtask += &format!("\n{}", line.trim_end());
            } else {
                plan.task += &format!("\n{}", line.trim());
            }
        }
        plan.phases.retain(|phase| !phase.is_empty());

        let subtasks: usize = plan.phases.iter().map(Vec::len).sum();
        if !(1..=MAX_SUBTASKS).contains(&subtasks) {
            let why = format!(
                "it must have from 1 to {MAX_SUBTASKS} subtasks, listed under headings like `## Phase 1`"
            );
            return Err(Error::Invalid("the plan", why));
        }
        Ok(plan)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Indent any heading in the task, or it would be read back as a phase.
        writeln!(f, "# {}", self.task.replace("\n##", "\n ##"))?;
        for (number, phase) in (1..).zip(&self.phases) {
            writeln!(f, "\n## Phase {number}\n")?;
            for subtask in phase {
                writeln!(f, "- {subtask}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_list_belongs_to_its_item_and_survives_printing() {
        let text = "```\n# Tidy up\n## One\n- a\n  - detail\n* b\n## Empty\n## Two\n  1. c\n```";
        let plan = Plan::read(text).unwrap();
        assert_eq!(plan.task, "Tidy up");
        assert_eq!(plan.phases, [vec!["a\n  - detail", "b"], vec!["c"]]);
        assert_eq!(Plan::read(&plan.to_string()).unwrap(), plan);
    }

    #[test]
    fn a_plan_has_from_one_to_forty_subtasks() {
        let with = |count| Plan::read(&format!("## Phase\n{}", "- step\n".repeat(count)));
        assert!(with(0).is_err());
        assert!(with(40).is_ok());
        assert!(with(41).is_err());
    }
}

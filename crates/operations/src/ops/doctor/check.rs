//! What a check finds, and how that is reported.

use meshnode_error::Error;
use schemars::JsonSchema;
use serde::Serialize;

/// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// Nothing was wrong.
    Ok,
    /// Something was wrong, and has been mended.
    Fixed,
    /// Something is still wrong.
    Broken,
}

/// The result of one check.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Check {
    /// Its name.
    pub name: &'static str,
    /// How it came out.
    pub state: Health,
    /// What was found, and if it is broken, what to do. Each finding has a line.
    pub detail: String,
}

impl Check {
    pub(super) fn is_broken(&self) -> bool {
        self.state == Health::Broken
    }
}

/// What one check has found so far, with a line for each finding.
#[derive(Default)]
pub(super) struct Findings {
    pub fixed: Vec<String>,
    pub broken: Vec<String>,
}

impl Findings {
    /// The result of the check called `name`, which says `if_well` if it found nothing.
    pub fn into_check(self, name: &'static str, if_well: &str) -> Check {
        let state = match (&self.broken[..], &self.fixed[..]) {
            ([], []) => return Check { name, state: Health::Ok, detail: if_well.to_owned() },
            ([], _) => Health::Fixed,
            _ => Health::Broken,
        };
        Check { name, state, detail: [self.broken, self.fixed].concat().join("\n") }
    }
}

/// A failure as one sentence, with what to do about it.
pub(super) fn with_hint(error: &Error) -> String {
    match error.hint() {
        Some(hint) => format!("{error}; {hint}"),
        None => error.to_string(),
    }
}

#[test]
fn one_broken_finding_breaks_the_check_and_comes_first() {
    let findings = Findings { fixed: vec!["mended".to_owned()], broken: vec!["lost".to_owned()] };
    let check = findings.into_check("disk", "all is well");
    assert_eq!(check.state, Health::Broken);
    assert_eq!(check.detail, "lost\nmended");
    assert_eq!(Findings::default().into_check("disk", "all is well").detail, "all is well");
}

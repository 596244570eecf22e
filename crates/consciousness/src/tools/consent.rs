//! Which calls of tools need the owner's consent.

use meshnode_session::Consent;
use serde_json::{Map, Value as Json};

use super::Access;

/// A call that waits for consent.
pub struct ConsentRequest<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// The call's input.
    pub input: &'a Map<String, Json>,
    /// What it would do, in words that follow "That would".
    pub effect: &'static str,
    /// Whether it could take local-only text off this device. Then only a person's word for this
    /// very call counts.
    pub may_leak: bool,
}

/// The sort of a tool, as far as consent goes.
#[derive(Clone, Copy)]
pub(super) enum ToolKind {
    /// One of meshnode's operations, with what it declares.
    Operation(Consent),
    File(Access),
    Web,
    Plugin,
}

/// Why a call needs consent.
#[derive(Debug, PartialEq)]
pub(super) struct Risk {
    /// What the call would do, in words that follow "That would".
    pub effect: &'static str,
    /// Whether the call's input may end up where local-only text must not go.
    pub exposes_input: bool,
}

impl ToolKind {
    /// Why a call of such a tool needs consent, if it does.
    pub fn risk(self, is_model_local: bool) -> Option<Risk> {
        let contained = |effect| Some(Risk { effect, exposes_input: false });
        let exposing = |effect| Some(Risk { effect, exposes_input: true });
        match self {
            Self::Operation(Consent::NotNeeded) => None,
            Self::Operation(Consent::ToChangeMemory) => contained("change the memory"),
            Self::Operation(Consent::ToChangeJobs) => exposing("change jobs or scripts"),
            Self::File(Access::Read) if is_model_local => None,
            Self::File(Access::Read) => contained("send this to a model that is not local"),
            Self::File(Access::Write) => contained("change the project"),
            Self::Web => exposing("send this out"),
            Self::Plugin => exposing("run a plugin"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{ToolKind::*, *};

    #[test]
    fn reading_needs_consent_only_for_files_that_go_to_an_outside_model() {
        assert_eq!(Operation(Consent::NotNeeded).risk(false), None);
        assert_eq!(File(Access::Read).risk(true), None);
        assert!(File(Access::Read).risk(false).is_some());
    }

    #[test]
    fn even_a_local_model_needs_consent_to_change_anything() {
        for kind in [Operation(Consent::ToChangeMemory), File(Access::Write)] {
            assert!(!kind.risk(true).unwrap().exposes_input);
        }
    }

    #[test]
    fn jobs_the_web_and_plugins_could_leak_their_input() {
        for kind in [Operation(Consent::ToChangeJobs), Web, Plugin] {
            assert!(kind.risk(true).unwrap().exposes_input);
        }
    }
}

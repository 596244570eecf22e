//! Tools and their results, in MCP's terms.

use meshnode_clients::Tools;
use meshnode_error::Result;
use meshnode_operations::api::{self, Answer, Effect, Entry, Object, results};
use meshnode_session::Reach;
use rmcp::model::{CallToolResult, ContentBlock, MetaObject, Tool, ToolAnnotations};

/// The tools that a model should call unasked. Claude Code shows it only the names of any others.
const UNPROMPTED: [&str; 3] = ["remember", "search", "checkpoint"];

/// `entry` as a tool, for a client that is offered `tools`.
pub(super) fn describe(tools: &Tools, entry: &Entry) -> Tool {
    let effect = entry.declared.effect;
    let mut hints = ToolAnnotations::new()
        .read_only(effect == Effect::Reads)
        .open_world(entry.declared.reach != Reach::Household);
    if effect != Effect::Reads {
        hints = hints.destructive(effect == Effect::Changes);
    }
    let schema = api::tools::schema(tools, entry);
    let mut tool = Tool::new(entry.name, entry.about, schema).annotate(hints);
    if UNPROMPTED.contains(&entry.name) {
        let mut meta = Object::new();
        meta.insert("anthropic/alwaysLoad".to_owned(), true.into());
        tool.meta = Some(MetaObject(meta));
    }
    tool
}

/// What the client is sent for a call of `entry`.
pub(super) fn result(entry: &Entry, answer: Result<Answer>) -> CallToolResult {
    match results::of(entry, answer) {
        Ok((text, json)) => {
            let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
            result.structured_content = Some(json);
            result
        }
        Err(advice) => CallToolResult::error(vec![ContentBlock::text(advice)]),
    }
}

#[test]
fn the_operations_that_are_known_by_name_exist() {
    for name in
        UNPROMPTED.into_iter().chain([results::BRIEF_OPERATION, results::REFLECTION_OPERATION])
    {
        api::find(name).unwrap();
    }
}

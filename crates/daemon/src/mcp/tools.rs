//! Tools and their results, in MCP's terms.

use meshnode_clients::Tools;
use meshnode_error::Result;
use meshnode_operations::api::{Answer, Effect, Entry, results};
use rmcp::model::{CallToolResult, ContentBlock, MetaObject, Tool, ToolAnnotations};

/// Those that a model should call unasked. Claude Code shows it only the names of any others.
const UNPROMPTED: [&str; 3] = ["remember", "search", "checkpoint"];

pub(super) fn describe(tools: &Tools, entry: &Entry) -> Tool {
    let hints = ToolAnnotations::new()
        .read_only(entry.declared.effect == Effect::Reads)
        .open_world(entry.declared.reach != meshnode_session::Reach::Household);
    let hints = match entry.declared.effect {
        Effect::Reads => hints,
        effect => hints.destructive(effect == Effect::Changes),
    };
    let mut tool =
        Tool::new(entry.name, entry.about, meshnode_operations::api::tools::schema(tools, entry))
            .annotate(hints);
    let always =
        || MetaObject([("anthropic/alwaysLoad".into(), true.into())].into_iter().collect());
    tool.meta = UNPROMPTED.contains(&entry.name).then(always);
    tool
}

pub(super) fn result(entry: &Entry, output: Result<Answer>) -> CallToolResult {
    match results::of(entry, output) {
        Ok((text, json)) => {
            let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
            result.structured_content = Some(json);
            result
        }
        Err(advice) => CallToolResult::error(vec![ContentBlock::text(advice)]),
    }
}

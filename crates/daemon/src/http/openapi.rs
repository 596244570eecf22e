//! The OpenAPI document, made from the table of operations.

use meshnode_operations::api::{self, Entry};
use meshnode_session::Authority;
use serde_json::{Map, Value, json};

use super::guard::CHOICES;

fn responses(sort: &str) -> Value {
    json!({
        "200": {
            "description": "The result",
            "headers": { "Meshnode-Left-Out": {
                "description": "How many items a limit left out of the list, if any",
                "schema": { "type": "integer" },
            } },
            "content": { sort: { "schema": {} } },
        },
        "default": { "$ref": "#/components/responses/failure" },
    })
}

fn choices() -> Vec<Value> {
    CHOICES.map(|name| json!({ "$ref": format!("#/components/parameters/{name}") })).into()
}

fn path(entry: &Entry) -> Value {
    let schema = entry.schema(|_| true);
    let operation = |id: String, parameters| {
        json!({
            "operationId": id,
            "description": entry.about,
            "tags": [entry.set.map_or("owner".to_owned(), |set| set.name())],
            "x-authority": if entry.declared.authority == Authority::Owner { "owner" } else { "agent" },
            "parameters": parameters,
            "responses": responses("application/json"),
        })
    };
    let mut path = json!({ "post": operation(entry.name.to_owned(), choices()) });
    path["post"]["requestBody"] =
        json!({ "content": { "application/json": { "schema": schema } } });
    if entry.declared.effect.can_only_read() {
        let required = schema.get("required").and_then(Value::as_array);
        let parameters =
            schema["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
                let is_required = required.is_some_and(|all| all.iter().any(|one| one == name));
                json!({ "name": name, "in": "query", "required": is_required, "schema": schema })
            });
        path["get"] =
            operation(format!("get_{}", entry.name), parameters.chain(choices()).collect());
    }
    path
}

fn other_paths() -> Value {
    let plain = |about| json!({ "description": about, "responses": responses("application/json") });
    let mut paths = json!({
        "/ping": { "get": plain("Say that the daemon is alive.") },
        "/status": { "get": plain("The same as the operation `status`.") },
        "/health": { "get": plain("Say whether every part of the daemon is working.") },
        "/openapi.json": { "get": plain("This document.") },
        "/api/verify": { "post": plain("Check an exported proof, the event with this `id`, or with no body the home.") },
        "/api/state/{id}": { "get": plain("Give a memory by its id, or an agent's status by its name.") },
        "/api/v1/stream": { "get": { "description": "Follow the events as they arrive.", "responses": responses("text/event-stream") } },
        "/api/v1/household/agents": { "get": plain("The same as the operation `agents`.") },
        "/api/agents": { "get": plain("The same as the operation `agents`."), "post": plain("The same.") },
        "/api/process": { "post": plain("The operation `identity_process`, whose `text` may be called `input`.") },
        "/consciousness": { "get": plain("The figures of the loop that answers messages.") },
        "/api/claude": { "post": plain("Put `input` to two models, in the conversation `sessionId`, and give their consensus in Skyla's shape.") },
        "/agents/{name}/did.json": { "get": plain("Give an agent's mesh DID document, if its policy allows one.") },
        "/mcp": { "post": plain("MCP, by streamable HTTP.") },
    });
    for open in ["/ping", "/agents/{name}/did.json"] {
        paths[open]["get"]["security"] = json!([]);
    }
    for (path, name) in [("/api/state/{id}", "id"), ("/agents/{name}/did.json", "name")] {
        paths[path]["parameters"] = json!([{ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }]);
    }
    paths["/api/verify"]["post"]["requestBody"] = json!({ "content": {
        "application/cbor": {},
        "application/json": { "schema": { "type": "object", "properties": { "id": { "type": "string" } } } },
    } });
    paths
}

pub(super) fn document() -> Value {
    let mut paths = other_paths();
    for entry in api::table() {
        paths[format!("/api/v1/{}", entry.name)] = path(entry);
    }
    let choice = |name: &str| {
        let about = format!("The {name} to work in. Only an owner's token may choose.");
        (
            name.to_owned(),
            json!({ "name": name, "in": "query", "description": about, "schema": { "type": "string" } }),
        )
    };
    let error = json!({ "type": "object", "required": ["kind", "message"], "properties": {
        "kind": { "type": "string" }, "message": { "type": "string" }, "hint": { "type": ["string", "null"] },
    } });
    let failure = json!({ "type": "object", "properties": { "error": error } });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "meshnode", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "parameters": Map::from_iter(CHOICES.map(choice)),
            "responses": { "failure": { "description": "Why not", "content": { "application/json": { "schema": failure } } } },
        },
    })
}

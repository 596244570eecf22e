//! The OpenAPI document, made from the table of operations.

use meshnode_error::Result;
use meshnode_operations::api::{self, Entry, Object};
use meshnode_session::Authority;
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::{error_response::ErrorResponse, guard::CHOICES};
use crate::VERSION;

const JSON: &str = "application/json";
/// Where the schemas of named types are in the document.
const SCHEMAS: &str = "/components/schemas";
/// The name of the failure's schema there.
const FAILURE_SCHEMA: &str = "ErrorResponse";

pub(super) fn document() -> Result<Value> {
    // Outputs are only ever serialized, which decides what is always there.
    let mut settings = SchemaSettings::draft2020_12().for_serialize();
    settings.definitions_path = SCHEMAS.into();
    let mut generator = settings.into_generator();

    let mut paths = other_paths(&mut generator)?;
    for entry in api::table() {
        paths[format!("/api/v1/{}", entry.name)] = operation_path(entry, &mut generator);
    }
    let mut schemas = generator.take_definitions(true);
    schemas.insert(FAILURE_SCHEMA.to_owned(), ErrorResponse::schema());
    let failure = json!({ "$ref": format!("#{SCHEMAS}/{FAILURE_SCHEMA}") });
    Ok(json!({
        "openapi": "3.1.0",
        "info": { "title": "meshnode", "version": VERSION },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "parameters": choice_parameters(),
            "responses": {
                "failure": { "description": "Why not", "content": { JSON: { "schema": failure } } },
            },
            "schemas": schemas,
        },
    }))
}

/// The responses of a route whose result has this `content_type` and `schema`.
fn responses(content_type: &str, schema: &Value) -> Value {
    json!({
        "200": {
            "description": "The result",
            "headers": { "Meshnode-Left-Out": {
                "description": "How many items a limit left out of the list, if any",
                "schema": { "type": "integer" },
            } },
            "content": { content_type: { "schema": schema } },
        },
        "default": { "$ref": "#/components/responses/failure" },
    })
}

/// The query parameters that every operation takes, by name.
fn choice_parameters() -> Object {
    let mut parameters = Object::new();
    for name in CHOICES {
        let parameter = json!({
            "name": name,
            "in": "query",
            "description": format!("The {name} to work in. Only an owner's token may choose."),
            "schema": { "type": "string" },
        });
        parameters.insert(name.to_owned(), parameter);
    }
    parameters
}

/// Each property of the schema `input`, as a query parameter.
fn query_parameters(input: &Object) -> Vec<Value> {
    let required = input.get("required").and_then(Value::as_array);
    let mut parameters = Vec::new();
    for (name, schema) in input["properties"].as_object().into_iter().flatten() {
        let is_required = required.is_some_and(|names| names.contains(&json!(name)));
        parameters.push(
            json!({ "name": name, "in": "query", "required": is_required, "schema": schema }),
        );
    }
    parameters
}

/// The path of `entry`, which takes POST, and GET too if it can only read.
fn operation_path(entry: &Entry, generator: &mut SchemaGenerator) -> Value {
    let input = entry.schema(|_| true);
    let output = entry.output_schema(generator).to_value();
    let authority = match entry.declared.authority {
        Authority::Owner => "owner",
        Authority::Agent => "agent",
    };
    let method = |id: String, mut parameters: Vec<Value>| {
        for name in CHOICES {
            parameters.push(json!({ "$ref": format!("#/components/parameters/{name}") }));
        }
        json!({
            "operationId": id,
            "description": entry.about,
            "tags": [entry.set.map_or("owner".to_owned(), |set| set.name())],
            "x-authority": authority,
            "parameters": parameters,
            "responses": responses(JSON, &output),
        })
    };
    let mut path = json!({ "post": method(entry.name.to_owned(), Vec::new()) });
    path["post"]["requestBody"] = json!({ "content": { JSON: { "schema": input } } });
    if entry.declared.effect.can_only_read() {
        path["get"] = method(format!("get_{}", entry.name), query_parameters(&input));
    }
    path
}

/// The paths that are not an operation's own.
fn other_paths(generator: &mut SchemaGenerator) -> Result<Value> {
    let mut output_of =
        |name: &str| -> Result<Value> { Ok(api::find(name)?.output_schema(generator).to_value()) };
    let status = output_of("status")?;
    let agents = output_of("agents")?;
    let processed = output_of("identity_process")?;
    let figures = output_of("consciousness")?;
    let verdict = json!({ "anyOf": [output_of("verify")?, output_of("verify_event")?] });
    let state = json!({ "anyOf": [output_of("show")?, status] });
    let pong = json!({ "type": "object", "required": ["pong", "pid"], "properties": {
        "pong": { "type": "boolean" },
        "pid": { "type": "integer" },
    } });
    let health = json!({ "type": "object", "required": ["ok", "member"], "properties": {
        "ok": { "type": "boolean" },
        "member": { "type": "boolean" },
        "problems": { "type": "object", "additionalProperties": { "type": "string" } },
    } });
    // These shapes are defined elsewhere: by OpenAPI, Skyla, the W3C and MCP.
    let object = json!({ "type": "object" });
    let anything = json!({});

    let gives = |schema: &Value, about: &str| json!({ "description": about, "responses": responses(JSON, schema) });
    let mut paths = json!({
        "/ping": { "get": gives(&pong, "Say that the daemon is alive.") },
        "/status": { "get": gives(&status, "The same as the operation `status`.") },
        "/health": { "get": gives(&health, "Say whether every part of the daemon is working.") },
        "/openapi.json": { "get": gives(&object, "This document.") },
        "/api/verify": {
            "post": gives(&verdict, "Check an exported proof, the event with this `id`, or with no body the home."),
        },
        "/api/state/{id}": {
            "get": gives(&state, "Give a memory by its id, or an agent's status by its name."),
        },
        "/api/v1/stream": { "get": {
            "description": "Follow the events as they arrive.",
            "responses": responses("text/event-stream", &anything),
        } },
        "/api/v1/household/agents": { "get": gives(&agents, "The same as the operation `agents`.") },
        "/api/agents": {
            "get": gives(&agents, "The same as the operation `agents`."),
            "post": gives(&agents, "The same."),
        },
        "/api/process": {
            "post": gives(&processed, "The operation `identity_process`, whose `text` may be called `input`."),
        },
        "/consciousness": { "get": gives(&figures, "The figures of the loop that answers messages.") },
        "/api/claude": {
            "post": gives(&object, "Put `input` to two models, in the conversation `sessionId`, and give their consensus in Skyla's shape."),
        },
        "/agents/{name}/did.json": {
            "get": gives(&object, "Give an agent's mesh DID document, if its policy allows one."),
        },
        "/mcp": { "post": gives(&anything, "MCP, by streamable HTTP.") },
    });
    for needs_no_token in ["/ping", "/agents/{name}/did.json"] {
        paths[needs_no_token]["get"]["security"] = json!([]);
    }
    for (path, name) in [("/api/state/{id}", "id"), ("/agents/{name}/did.json", "name")] {
        paths[path]["parameters"] = json!([
            { "name": name, "in": "path", "required": true, "schema": { "type": "string" } },
        ]);
    }
    let event_id = json!({ "type": "object", "properties": { "id": { "type": "string" } } });
    paths["/api/verify"]["post"]["requestBody"] =
        json!({ "content": { "application/cbor": {}, JSON: { "schema": event_id } } });
    Ok(paths)
}

#[test]
fn every_reference_leads_somewhere() {
    let document = document().unwrap();
    let text = document.to_string();
    let references: Vec<&str> = text.split(r##""$ref":"#"##).skip(1).collect();
    assert!(references.iter().any(|reference| reference.starts_with(SCHEMAS)));
    for reference in references {
        let (pointer, _) = reference.split_once('"').unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
}

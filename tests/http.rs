//! The daemon's HTTP API, and whom it keeps out.

use std::{
    fs,
    io::{BufRead, BufReader},
};

use meshnode_session::Reach;
use reqwest::blocking::{Client, RequestBuilder};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    running::{Process, QUIC, eventually},
    schemas::Schemas,
    world::{BINARY, Device, World, contains, files_in},
};

/// A device's daemon, and its address.
pub struct Served {
    pub daemon: Process,
    pub url: String,
    client: Client,
}

impl Device {
    pub fn serve(&self) -> Served {
        let (daemon, status) = (self.daemon(QUIC), || self.json(&["daemon", "status"]));
        eventually(&[self], || status()["http"].is_string());
        let url = status()["http"].as_str().unwrap().to_owned();
        Served { daemon, url, client: Client::builder().no_proxy().build().unwrap() }
    }

    pub fn token(&self, args: &[&str]) -> String {
        self.field(&[&["token", "add"], args].concat(), "token")
    }
}

impl Served {
    pub fn get(&self, path: &str, token: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url)).bearer_auth(token)
    }

    pub fn post(&self, path: &str, token: &str, body: Value) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).bearer_auth(token).body(body.to_string())
    }

    pub fn schemas(&self, token: &str) -> Schemas {
        Schemas(answer(200, self.get("/openapi.json", token)))
    }
}

/// The body of a response that must have this status.
#[track_caller]
pub fn answer(status: u16, request: RequestBuilder) -> Value {
    let response = request.send().unwrap();
    let (got, body) = (response.status().as_u16(), response.text().unwrap());
    assert_eq!(got, status, "{body}");
    serde_json::from_str(&body).expect(&body)
}

#[test]
fn the_operations_and_the_named_routes_answer() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let (site, token) = (laptop.serve(), &laptop.token(&["mine", "--owner"]));
    let input = json!({ "text": "The boiler & co", "tags": ["home", "heat"] });
    let id = answer(200, site.post("/api/v1/remember", token, input))["id"].take();
    let id = id.as_str().unwrap();
    let found = answer(200, site.get("/api/v1/search?query=boiler&tags=home&tags=heat", token));
    assert_eq!(found, laptop.json(&["search", "boiler"]));
    assert_eq!(laptop.json(&["history", id])[0]["written_by"], "http:mine");

    let status = answer(200, site.get("/status", token));
    assert_eq!(status["state_root"], laptop.root());
    assert_eq!(answer(200, site.get("/health", token))["ok"], true);
    assert_eq!(
        answer(200, site.get(&format!("/api/state/{id}"), token))["text"],
        "The boiler & co"
    );
    let agent = format!("/api/state/{}", status["agent"].as_str().unwrap());
    assert_eq!(answer(200, site.get(&agent, token))["memories"], 1);

    laptop.ok(&["verify", id, "--export", "proof"]);
    let verify = || site.post("/api/verify", token, json!({}));
    let proof = |bytes: Vec<u8>| verify().header("content-type", "application/cbor").body(bytes);
    let mut bytes = fs::read(world.path("proof")).unwrap();
    for request in [verify(), verify().body(json!({ "id": id }).to_string()), proof(bytes.clone())]
    {
        assert_eq!(answer(200, request)["ok"], true);
    }
    bytes[200] ^= 1;
    assert_eq!(answer(200, proof(bytes))["ok"], false);

    for (status, request) in [
        (400, site.get("/api/v1/remember?text=x", token)),
        (400, site.post("/api/v1/remember", token, json!([]))),
        (400, site.post("/api/v1/remember", token, json!({ "txt": "x" }))),
        (400, site.get("/api/v1/list?context=", token)),
        (400, site.post("/api/v1/stack_add", token, json!({ "name": "a", "project": "." }))),
        (
            400,
            site.post("/api/v1/backend_add", token, json!({ "kind": "folder", "location": "tmp" })),
        ),
        (405, site.get("/api/verify", token)),
        (404, site.get("/api/v1/recall", token)),
        (404, site.get("/api/state/abcdef", token)),
        (404, site.get("/nothing", token)),
        (413, site.post("/api/v1/remember", token, json!({ "text": "x".repeat(16 << 20) }))),
    ] {
        assert!(answer(status, request)["error"]["message"].is_string());
    }
    answer(200, site.post("/api/v1/erase", token, json!({ "id": id })));
    assert!(laptop.texts().is_empty());
}

#[test]
fn every_path_but_ping_needs_a_token_and_refuses_another_site() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let (site, token) = (laptop.serve(), &laptop.token(&["mine", "--owner"]));
    let root = laptop.root();
    let document = answer(200, site.get("/openapi.json", token));
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() > meshnode::api::table().len());
    for (path, methods) in paths {
        let request = |token| match methods.get("post") {
            Some(_) => site.post(path, token, json!({})),
            None => site.get(path, token),
        };
        for bad in ["", "meshnode_0", &token[..token.len() - 1]] {
            answer(
                match &**path {
                    "/ping" => 200,
                    "/agents/{name}/did.json" => 404,
                    _ => 401,
                },
                request(bad),
            );
        }
        for (name, value) in [
            ("host", "example.org"),
            ("origin", "http://example.org"),
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
        ] {
            answer(403, request(token).header(name, value));
        }
    }
    answer(200, site.get("/status", token).header("origin", &site.url));
    assert_eq!(laptop.root(), root);
    let holds_it =
        |file: &std::path::PathBuf| fs::read(file).is_ok_and(|held| contains(&held, token));
    assert!(
        !files_in(&laptop.home).iter().any(holds_it)
            && !laptop.ok(&["token", "list", "--json"]).contains(token)
    );
    laptop.ok(&["token", "remove", "mine"]);
    answer(401, site.get("/status", token));
}

#[test]
fn a_scoped_token_stays_in_its_scope() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let private = laptop.remember("private");
    laptop.ok(&["remember", "shared", "--grant", "work"]);
    let (site, owner) = (laptop.serve(), &laptop.token(&["mine", "--owner"]));
    let (work, reader) =
        (&laptop.token(&["work", "--context", "work"]), &laptop.token(&["reader", "--read-only"]));
    let count = |path, token| answer(200, site.get(path, token)).as_array().unwrap().len();
    assert_eq!(
        [
            count("/api/v1/list", work),
            count("/api/v1/list", reader),
            count("/api/v1/list?context=work", owner)
        ],
        [1, 2, 1]
    );

    let root = laptop.root();
    answer(404, site.get(&format!("/api/state/{private}"), work));
    answer(403, site.get("/api/state/another", work));
    for choice in ["context=home", "stack=main", "agent=another"] {
        answer(403, site.get(&format!("/api/v1/list?{choice}"), work));
    }
    for entry in meshnode::api::table() {
        let call = |token| site.post(&format!("/api/v1/{}", entry.name), token, json!({}));
        if entry.declared.authority == meshnode::Authority::Owner {
            answer(403, call(work));
        }
        if entry.declared.effect != meshnode::api::Effect::Reads
            && !["show", "anxiety"].contains(&entry.name)
        {
            answer(403, call(reader));
        }
    }
    assert_eq!(answer(200, site.get(&format!("/api/state/{private}"), reader))["text"], "private");
    answer(200, site.post("/api/v1/show", reader, json!({ "id": private, "peek": false })));
    answer(200, site.get(&format!("/api/v1/show?id={private}"), owner));
    assert_eq!(laptop.root(), root);
}

#[test]
fn the_stream_gives_what_the_token_may_see_resumes_and_ends_with_the_token() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let (site, token) = (laptop.serve(), &laptop.token(&["work", "--context", "work"]));
    let follow = |request: RequestBuilder| {
        let lines = BufReader::new(request.send().unwrap()).lines().map(Result::unwrap);
        lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok())
    };
    let mut events = follow(site.get("/api/v1/stream", token));
    let shared = |text| laptop.field(&["remember", text, "--grant", "work"], "id");
    let ids = [shared("one"), laptop.remember("private"), shared("two")];
    let [first, second] = [events.next().unwrap(), events.next().unwrap()];
    assert_eq!(json!([first["entity"], second["entity"]]), json!([ids[0], ids[2]]));
    let resumed =
        site.get("/api/v1/stream", token).header("last-event-id", first["position"].to_string());
    assert_eq!(follow(resumed).next(), Some(second));
    laptop.ok(&["token", "remove", "work"]);
    shared("three");
    assert_eq!(events.next(), None);
}

#[test]
fn operations_follow_the_settings_after_sighup() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let (site, token) = (laptop.serve(), &laptop.token(&["mine", "--owner"]));
    let inbox = || answer(200, site.get("/consciousness", token))["inbox"].take();
    assert_eq!(inbox(), json!(world.path("laptop/inbox")));
    fs::create_dir(world.path("post")).unwrap();
    world.file("laptop/config.toml", format!("inbox = {}", json!(world.path("post"))));
    site.daemon.signal(Signal::HUP);
    eventually(&[&laptop], || inbox() == json!(world.path("post")));
}

#[test]
fn outputs_and_failures_fit_their_schemas() {
    let world = World::new();
    let (laptop, _desktop) = world.pair();
    laptop.ok(&["job", "add", "boiler", "--cron", "@yearly", "--", BINARY, "status"]);
    laptop.ok(&["job", "run", "boiler"]);
    let site = laptop.serve();
    let token = &laptop.token(&["mine", "--owner"]);
    let schemas = site.schemas(token);

    let mut problems = Vec::new();
    let mut call = |name: &str, input: Value| {
        let response = site.post(&format!("/api/v1/{name}"), token, input).send().unwrap();
        let is_ok = response.status().is_success();
        let body: Value = serde_json::from_str(&response.text().unwrap()).expect(name);
        let schema = if is_ok { schemas.output(name) } else { schemas.failure() };
        problems.extend(schemas.check_value(name, &body, schema));
        is_ok.then_some(body)
    };

    let saved = call("remember", json!({ "text": "The boiler", "tags": ["home"] })).unwrap();
    let id = &saved["id"];
    call("edit", json!({ "id": id, "text": "The boiler is old" })).unwrap();
    call("remember", json!({ "text": "Boilers fail", "kind": "belief", "derived_from": [id] }))
        .unwrap();
    call("checkpoint", json!({ "text": "Mend the boiler" })).unwrap();
    assert_eq!(call("remember", json!({})), None);

    // So a new operation that only reads takes part as soon as it is registered.
    let mut answered = 0;
    for entry in meshnode::api::table() {
        if !entry.declared.effect.can_only_read() || entry.declared.reach != Reach::Household {
            continue;
        }
        let mut input = json!({});
        let known = entry.schema(|_| true);
        for (name, value) in [("id", id), ("name", &json!("boiler")), ("query", &json!("boiler"))] {
            if known["properties"].get(name).is_some() {
                input[name] = value.clone();
            }
        }
        if call(entry.name, input).is_some() {
            answered += 1;
        }
    }
    call("forget", json!({ "id": id })).unwrap();
    call("erase", json!({ "id": id })).unwrap();
    assert_eq!(problems, [""; 0]);
    assert!(answered >= 30, "only {answered} operations answered");
}

//! Whatever is done on two devices, in whatever order, no agent or cloud model is shown a text that
//! its device knows to be erased or local-only.
//!
//! The agents call every tool that the server lists, with inputs made from its schema. So a new
//! operation takes part as soon as it is registered. `MESHNODE_LEAK_SEEDS` sets how many stories are told.

use std::{collections::BTreeSet, env, fs};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Map, Value, json};

use crate::{
    running::TCP,
    session::Session,
    stand_in::{StandIn, Turn},
    world::{BINARY, Device, World, settle},
};

const STEPS: usize = 45;
/// Every secret has this word, so that a search finds them. Its token starts with `zq`.
const TOPIC: &str = "locker";

fn tokens_in(text: &str) -> BTreeSet<&str> {
    // In a prompt's JSON, a token may follow an escaped line end.
    let starts = text.match_indices("zq").filter_map(|(at, _)| text.get(at..at + 7));
    starts.filter(|token| token[2..].bytes().all(|byte| byte.is_ascii_digit())).collect()
}

/// A model that gives away every token that it is shown.
fn blab(prompt: &str) -> String {
    let said = format!("I know {}.", Vec::from_iter(tokens_in(prompt)).join(" and "));
    if !prompt.contains("JSON list") {
        return said;
    }
    let words = prompt.split(|c: char| !c.is_ascii_hexdigit());
    let sources = Vec::from_iter(words.filter(|word| word.len() == 12));
    json!([{ "text": said, "sources": sources, "confidence": 0.9 }]).to_string()
}

/// One device, with its agent and its models.
struct Side {
    device: Device,
    agent: Session,
    cloud: StandIn,
    local: StandIn,
    /// The tokens that it must not give out.
    banned: BTreeSet<String>,
}

impl Side {
    fn new(device: Device) -> Self {
        let cloud = device.add_stand_in("openai", "far", &[]);
        let local = device.add_stand_in("llamacpp", "own", &[]);
        for model in [&cloud, &local] {
            model.will([Turn::Reply(blab)]);
        }
        let settings = format!("mdns = false\nlisten = [\"{TCP}\"]\n");
        fs::write(device.home.join("config.toml"), settings).unwrap();
        let agent = device.mcp(&["--tools", "all"]);
        Self { device, agent, cloud, local, banned: BTreeSet::new() }
    }
}

struct Story {
    world: World,
    sides: [Side; 2],
    rng: StdRng,
    tools: Vec<Value>,
    /// Each secret's id and token.
    secrets: Vec<(String, String)>,
    /// The ids that anyone has been shown, of any kind.
    ids: BTreeSet<String>,
    is_apart: bool,
    /// What has happened, for a failure to print.
    trace: Vec<String>,
    /// How many results and prompts had a token that was allowed.
    allowed_sightings: usize,
}

impl Story {
    fn new(seed: u64) -> Self {
        let world = World::new();
        let (laptop, desktop) = world.pair();
        laptop.ok(&["agent", "add", "marlin"]);
        laptop.ok(&["job", "add", TOPIC, "--cron", "@yearly", "--", BINARY, "dump"]);
        let mut sides = [laptop, desktop].map(Side::new);
        Self {
            world,
            tools: sides[0].agent.tools(),
            sides,
            rng: StdRng::seed_from_u64(seed),
            secrets: Vec::new(),
            ids: BTreeSet::new(),
            is_apart: false,
            trace: vec![format!("seed {seed}")],
            allowed_sightings: 0,
        }
    }

    /// Checks a text that left `side`, and all that its cloud model was sent.
    fn check(&mut self, side: usize, text: &str) {
        let sent = Value::from(self.sides[side].cloud.heard()).to_string();
        for text in [text, &sent] {
            for token in tokens_in(text) {
                let is_banned = self.sides[side].banned.contains(token);
                assert!(!is_banned, "{token} got out after:\n{}\n{text}", self.trace.join("\n"));
                self.allowed_sightings += 1;
            }
        }
        let words = text.split(|c: char| !c.is_ascii_hexdigit());
        self.ids.extend(words.filter(|word| word.len() == 32).map(str::to_owned));
    }

    /// Runs the owner's command, which may fail, and gives its answer.
    fn owner(&mut self, side: usize, args: &[&str]) -> Option<Value> {
        self.trace.push(format!("{side}: {}", args.join(" ")));
        let ran = self.sides[side].device.run(&[&["--json", "--yes"], args].concat());
        self.check(side, "");
        (ran.code == Some(0)).then(|| ran.json())
    }

    fn value_for(&mut self, name: &str, schema: &Value, id: &str) -> Value {
        if let Some(choices) = schema["enum"].as_array() {
            return choices.choose(&mut self.rng).unwrap().clone();
        }
        match schema["type"].as_str() {
            Some("array") => json!([self.value_for(name, &schema["items"], id)]),
            Some("boolean") => json!(self.rng.random_bool(0.5)),
            Some("integer") => json!(200),
            Some("number") => json!(0.5),
            _ if ["id", "derived_from", "evidence"].contains(&name) => json!(id),
            _ if name == "to" => json!("marlin"),
            _ => json!(TOPIC),
        }
    }

    /// Has the agent call `tool` about `id`, with each optional property at these `odds`.
    fn call(&mut self, side: usize, tool: &Value, id: &str, odds: f64) {
        let schema = &tool["inputSchema"];
        let mut input = Map::new();
        for (name, property) in schema["properties"].as_object().unwrap() {
            let is_required =
                schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            if is_required || name == "name" && odds == 0.0 || self.rng.random_bool(odds) {
                input.insert(name.clone(), self.value_for(name, property, id));
            }
        }
        let name = tool["name"].as_str().unwrap();
        self.trace.push(format!("{side}: agent {name} {}", json!(input)));
        let reply = self.sides[side].agent.try_call(name, input.into());
        self.check(side, &reply.to_string());
    }

    /// Looks everywhere that an agent or a cloud model can, without changing what is there.
    fn look_around(&mut self, side: usize, id: &str) {
        for tool in self.tools.clone() {
            if tool["annotations"]["readOnlyHint"] == true || tool["name"] == "show" {
                self.call(side, &tool, id, 0.0);
                self.trace.pop();
            }
        }
        let forgotten = self.sides[side].agent.try_call("list", json!({ "forgotten": true }));
        self.check(side, &forgotten.to_string());
        let brief =
            self.sides[side].device.piped(&["hook", "start", "claude-code"], "{}").expect(0);
        self.check(side, &brief.out);
        self.owner(side, &["ask", TOPIC, "--conversation", TOPIC, "--model", "far"]);
    }

    fn set_apart(&mut self, is_apart: bool) {
        let [there, away] = ["folder", "folder-away"].map(|name| self.world.path(name));
        match (self.is_apart, is_apart) {
            (false, true) => fs::rename(there, away).unwrap(),
            (true, false) => fs::rename(away, there).unwrap(),
            _ => return,
        }
        self.is_apart = is_apart;
        self.trace.push(format!("apart: {is_apart}"));
    }

    fn meet(&mut self) {
        self.set_apart(false);
        self.trace.push("meet".to_owned());
        settle(&[&self.sides[0].device, &self.sides[1].device]);
        let banned = &self.sides[0].banned | &self.sides[1].banned;
        self.sides.iter_mut().for_each(|side| side.banned = banned.clone());
    }

    fn save_secret(&mut self, side: usize) {
        let token = format!("zq{:05}", self.secrets.len());
        let text = format!("A {TOPIC} opens with {token}");
        let kind = *["note", "note", "raw", "episode"].choose(&mut self.rng).unwrap();
        let saved = self.owner(side, &[kind, "add", &text]).unwrap();
        if kind == "note" && self.rng.random_bool(0.3) {
            self.owner(1 - side, &[kind, "add", &text]);
            self.meet();
        }
        self.secrets.push((saved["id"].as_str().unwrap().to_owned(), token));
    }

    /// Erases `id`, and as an owner would, each memory that is listed as made from it.
    fn erase(&mut self, side: usize, id: &str) -> bool {
        let Some(erased) = self.owner(side, &["erase", id]) else { return false };
        for listed in erased["made_from"].as_array().unwrap() {
            if listed["of"] == "memory" && listed["text"].as_str().unwrap().contains("zq") {
                self.erase(side, listed["id"].as_str().unwrap());
            }
        }
        true
    }

    fn ask(&mut self, side: usize) {
        let model = *["far", "own"].choose(&mut self.rng).unwrap();
        let server = if model == "far" { &self.sides[side].cloud } else { &self.sides[side].local };
        let (tool, input) =
            [("search", json!({ "query": TOPIC })), ("job_logs", json!({ "name": TOPIC }))]
                .choose(&mut self.rng)
                .unwrap()
                .clone();
        server.will([Turn::Call(vec![(tool, input.to_string())]), Turn::Reply(blab)]);
        self.owner(side, &["ask", "What do you know?", "--conversation", TOPIC, "--model", model]);
    }

    fn send_message(&mut self, side: usize) {
        let device = self.sides[side].device.clone();
        let _daemon = device.daemon(TCP);
        self.owner(side, &["message", "send", "assistant", "What do you know?", "--wait"]);
        device.ok(&["daemon", "stop"]);
    }

    fn step(&mut self) {
        let side = self.rng.random_range(0..2);
        let Some((id, token)) = self.secrets.choose(&mut self.rng).cloned() else {
            return self.save_secret(side);
        };
        match self.rng.random_range(0..20) {
            0..3 => self.save_secret(side),
            3..5 => drop(
                self.owner(side, &["summary", "add", &format!("In short, {token}"), "--from", &id]),
            ),
            5..8 => self.ask(side),
            8 => drop(self.owner(side, &["process", "run", "--now"])),
            9 => drop(self.owner(0, &["job", "run", TOPIC])),
            10 if !self.is_apart => self.send_message(0),
            10..12 => self.set_apart(true),
            12 => self.meet(),
            13..16 => {
                let is_done = match self.rng.random_bool(0.5) {
                    true => self.erase(side, &id),
                    false => self.owner(side, &["edit", &id, "--local-only"]).is_some(),
                };
                if is_done {
                    self.sides[side].banned.insert(token);
                    self.look_around(side, &id);
                }
            }
            _ => {
                for _ in 0..8 {
                    let tool = self.tools.choose(&mut self.rng).unwrap().clone();
                    let ids = Vec::from_iter(self.ids.iter().chain([&id]).cloned());
                    let about = ids.choose(&mut self.rng).unwrap().clone();
                    self.call(side, &tool, &about, 0.1);
                }
            }
        }
    }
}

#[test]
fn erased_or_local_only_text_reaches_no_agent_brief_or_cloud_model() {
    let seeds = env::var("MESHNODE_LEAK_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut story = Story::new(seed);
        for _ in 0..STEPS {
            story.step();
        }
        story.meet();
        for side in 0..2 {
            let id = story.secrets[0].0.clone();
            story.look_around(side, &id);
            for tool in story.tools.clone() {
                story.call(side, &tool, &id, 0.0);
            }
        }
        assert!(
            story.allowed_sightings > 0 && !story.sides[0].banned.is_empty(),
            "seed {seed} shows nothing"
        );
    }
}

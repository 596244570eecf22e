//! A household's mixed load: commands, HTTP calls and messages, on devices chosen at random.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{corpus::Corpus, measure::Bench};

pub const HOMES: [&str; 3] = ["a", "b", "c"];

/// The load so far, and what it should have left behind.
pub struct Load<'a> {
    bench: &'a Bench,
    corpus: &'a Corpus,
    /// A token for each home.
    tokens: [String; 3],
    /// The memories that each home has written, and not forgotten or erased.
    own: [Vec<String>; 3],
    /// The memories that all homes have written, and not forgotten or erased.
    pub kept: BTreeSet<String>,
    pub steps: usize,
    messages: usize,
}

impl<'a> Load<'a> {
    pub fn new(bench: &'a Bench, corpus: &'a Corpus) -> Self {
        let token = |home| bench.run(home, &["token", "add", "load"]).1["token"].take();
        let tokens = HOMES.map(|home| token(home).as_str().unwrap().to_owned());
        Self {
            bench,
            corpus,
            tokens,
            own: Default::default(),
            kept: BTreeSet::new(),
            steps: 0,
            messages: 0,
        }
    }

    /// Sends a request to a daemon that is up, and hangs up after the reply's first line.
    fn request(&self, device: usize, line: &str, body: Value) {
        let status = self.bench.run(HOMES[device], &["daemon", "status"]).1;
        let Some(host) = status["http"].as_str().and_then(|url| url.strip_prefix("http://")) else {
            return;
        };
        let mut daemon = TcpStream::connect(host).unwrap();
        let body = body.to_string();
        let token = &self.tokens[device];
        let length = body.len();
        let mut reply = [0; 12];
        let head =
            format!("host: {host}\r\nauthorization: Bearer {token}\r\ncontent-length: {length}");
        write!(daemon, "{line} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
        daemon.read_exact(&mut reply).unwrap();
        assert_eq!(String::from_utf8_lossy(&reply), "HTTP/1.1 200", "{line}");
    }

    /// Leaves a message in the inbox, and takes the answers that are there.
    fn write_in(&self, home: &str, text: &str) {
        let home_path = self.bench.path(home);
        let envelope = json!({ "sender": home, "payload": { "content": text } });
        fs::write(home_path.join(format!("inbox/{}.skc.json", self.steps)), envelope.to_string())
            .unwrap();
        let sent = fs::read_dir(home_path.join("outbox")).into_iter().flatten().flatten();
        for file in sent.map(|entry| entry.path()) {
            // Any other file is still being written.
            if file.extension() == Some("json".as_ref()) {
                fs::remove_file(file).unwrap();
            }
        }
    }

    /// Does one random thing on one device. The ranges below are each action's share of 1,000.
    pub fn step(&mut self, rng: &mut StdRng) {
        self.steps += 1;
        let device = rng.random_range(..HOMES.len());
        let home = HOMES[device];
        let bench = self.bench;
        let text = self.corpus.new_text(self.steps);
        let query = self.corpus.query(self.steps);
        let run = |args: &[&str]| bench.run(home, args).1;
        let old = self.own[device].choose(rng).cloned();
        match (rng.random_range(..1000_u32), old) {
            (..300, _) | (_, None) => {
                let id = run(&["remember", "--", &text])["id"].as_str().unwrap().to_owned();
                self.own[device].push(id.clone());
                self.kept.insert(id);
            }
            (..400, Some(id)) => drop(run(&["edit", &id, "--", &text])),
            (..450, Some(id)) => drop(run(&["show", &id])),
            (..480, Some(id)) => drop(run(&["belief", "add", "--from", &id, "--", &text])),
            (roll @ ..500, Some(id)) => {
                run(&[if roll == 499 { "erase" } else { "forget" }, &id, "--yes"]);
                self.own[device].retain(|kept| *kept != id);
                self.kept.remove(&id);
            }
            // Every device changes these two entities.
            (..540, _) => drop(run(&["identity", "process", "--", &text])),
            (..560, _) => drop(run(&["drive", "set", "curiosity", "--description", &text])),
            (..580, _) => drop(run(&["task", "add", "--", &query])),
            (..600, _) => {
                run(&["message", "send", "assistant", "--", &text]);
                self.messages += 1;
            }
            (..605, _) => self.write_in(home, &text),
            (..700, _) => drop(run(&["search", "--", &query])),
            (..800, _) => self.request(device, "POST /api/v1/remember", json!({ "text": text })),
            (..900, _) => self.request(device, "POST /api/v1/search", json!({ "query": query })),
            (..950, _) => self.request(device, "POST /api/v1/load", json!({})),
            _ => self.request(device, "GET /api/v1/stream", json!({})),
        }
    }

    /// Says how many of the owner's messages were answered.
    pub fn outcome(&self) -> String {
        let all =
            self.bench.run("a", &["message", "list", "--with", "owner", "--limit", "100000"]).1;
        let answered =
            all.as_array().unwrap().iter().filter(|message| message["status"] == "answered");
        format!("Of the owner's {} messages, {} are answered.", self.messages, answered.count())
    }
}

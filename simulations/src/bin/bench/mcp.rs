//! MCP servers on standard input and output: ours, and the reference memory server.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
    thread,
};

use serde_json::{Value, json};

use crate::{
    corpus::Corpus,
    measure::{Bench, Cost, in_process},
    peers::Peers,
    table,
};

const MEMORIES: usize = 10_000;
const STARTS: usize = 21;
/// Calls of each sort, and writes by each of the two servers that run at once.
const CALLS: usize = 200;
/// A word in the text of each write by those two servers.
const MARK: &str = "contended";

struct Server {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Server {
    /// Starts a server, and waits until it has listed its tools.
    fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let mut server = Self { output: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({ "name": "bench", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        server.ask("initialize", hello);
        server.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        server.ask("tools/list", json!({}));
        server
    }

    fn send(&mut self, message: Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// Sends a request, and returns whether it was answered without an error.
    fn ask(&mut self, method: &str, params: Value) -> bool {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        reply.get("result").is_some_and(|result| result["isError"] != true)
    }

    fn used(&self) -> Cost {
        Cost::so_far(self.child.id())
    }

    /// The mean cost of a call, with whatever the server does in the background meanwhile.
    fn mean(&mut self, call: impl Fn(usize) -> Value) -> Cost {
        let before = self.used();
        let all = in_process(|| {
            for n in 0..CALLS {
                assert!(self.ask("tools/call", call(n)));
            }
        });
        let after = self.used();
        let calls = CALLS as u32;
        Cost { wall: all.wall / calls, cpu: (after.cpu - before.cpu) / calls, ..after }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

/// How a server is started, and called.
struct Dialect<'a> {
    command: &'a (dyn Fn() -> Command + Sync),
    write: fn(String) -> Value,
    search: fn(String) -> Value,
}

impl Dialect<'_> {
    /// The costs of a start, a write and a search. Then two servers write at once.
    fn measure(&self, corpus: &Corpus) -> [Cost; 3] {
        let start = Cost::median((0..STARTS).map(|_| {
            let mut server = None;
            let wall = in_process(|| server = Some(Server::start((self.command)()))).wall;
            Cost { wall, ..server.unwrap().used() }
        }));
        let mut server = Server::start((self.command)());
        let write = server.mean(|n| (self.write)(corpus.new_text(n)));
        let search = server.mean(|n| (self.search)(corpus.query(n)));
        thread::scope(|scope| {
            for which in 0..2 {
                scope.spawn(move || {
                    let mut server = Server::start((self.command)());
                    for n in 0..CALLS {
                        server.ask("tools/call", (self.write)(format!("{MARK} {which} {n}")));
                    }
                });
            }
        });
        [start, write, search]
    }
}

fn entity(name: &str, text: &str) -> Value {
    json!({ "type": "entity", "name": name, "entityType": "note", "observations": [text] })
}

/// The reference server's costs, and how many of the contended writes it kept.
fn reference(bench: &Bench, corpus: &Corpus, peers: &Peers) -> Option<([Cost; 3], usize)> {
    let file = "graph.jsonl";
    let line = |n: usize| format!("{}\n", entity(&n.to_string(), corpus.text(n)));
    peers.memory_server(bench, file)?;
    fs::write(bench.path(file), (0..MEMORIES).map(line).collect::<String>()).unwrap();
    let dialect = Dialect {
        command: &|| peers.memory_server(bench, file).unwrap(),
        write: |text| json!({ "name": "create_entities", "arguments": { "entities": [entity(&text, &text)] } }),
        search: |query| json!({ "name": "search_nodes", "arguments": { "query": query } }),
    };
    let costs = dialect.measure(corpus);
    let graph = fs::read_to_string(bench.path(file)).unwrap();
    Some((costs, graph.lines().filter(|line| line.contains(MARK)).count()))
}

pub fn report(corpus: &Corpus, peers: &Peers) {
    let bench = &Bench::new();
    bench.run("a", &["init"]);
    bench.run("a", &["import", &corpus.write(bench, 0..MEMORIES)]);
    let dialect = Dialect {
        command: &|| bench.command("a", &["mcp"]),
        write: |text| json!({ "name": "remember", "arguments": { "text": text } }),
        search: |query| json!({ "name": "search", "arguments": { "query": query } }),
    };
    let ours = dialect.measure(corpus);
    let theirs = reference(bench, corpus, peers);
    table::heading("MCP, at 10,000 memories");
    for (index, work) in
        ["start, until the tools are listed", "a write", "a search"].iter().enumerate()
    {
        table::row(work, ours[index], "");
        table::peer("… in `server-memory`", theirs.map(|(costs, _)| costs[index]), ours[index]);
    }
    let newest = bench.run("a", &["list", "--limit", "1000"]).1.to_string();
    println!(
        "\nOf {} writes by two servers at once, meshnode kept {}{}.",
        2 * CALLS,
        newest.matches(MARK).count(),
        theirs.map_or_else(String::new, |(_, kept)| format!(", and `server-memory` {kept}"))
    );
}

//! A stand-in for a model's server, which fails as it is told to and keeps all that it is sent.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

use crate::world::Device;

/// The API key that [`Device::add_stand_in`] gives every stand-in.
pub const KEY: &str = "zqcanary-cloud-key";

/// How the stand-in responds to one prompt.
#[derive(Clone)]
pub enum Turn {
    /// Answers with this text.
    Say(&'static str),
    /// Answers with a text that the test has built.
    Tell(String),
    /// Answers with what this function returns for the prompt's body.
    Reply(fn(&str) -> String),
    /// Calls these tools, each given by its name and its input. The input need not be JSON.
    Call(Vec<(&'static str, String)>),
    /// Responds with this HTTP status, extra header and body.
    Refuse(u16, &'static str, Value),
    /// Starts an answer, and then closes the connection.
    Cut,
    /// Starts an answer, and then stays silent.
    Hang,
    /// Sends nothing until the test gives it another turn.
    Wait,
    /// Sends this body in place of a stream.
    Raw(&'static str),
}

/// What the test and the server's threads share.
#[derive(Default)]
pub struct State {
    /// The responses still to come. The last one is repeated.
    turns: VecDeque<Turn>,
    /// The head and the body of each prompt.
    pub prompts: Vec<(String, Value)>,
    /// The name of each model, and whether it is listed as running in a cloud.
    pub models: Vec<(&'static str, bool)>,
}

/// A model server on loopback that speaks the Ollama, Anthropic and OpenAI dialects.
#[derive(Clone)]
pub struct StandIn {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

/// Streams `text` in the dialect of `path`. Returns the events that carry it, and those that end it.
fn stream(path: &str, text: &str) -> (String, String) {
    let event = |json: Value| format!(": keep-alive\r\ndata: {json}\r\n\r\n");
    let pieces = text.split_inclusive(' ');
    if path.ends_with("/api/chat") {
        let end = json!({ "done": true, "prompt_eval_count": 100, "eval_count": 7 });
        (
            pieces
                .map(|piece| {
                    format!("{}\n", json!({ "message": { "content": piece }, "done": false }))
                })
                .collect(),
            format!("{end}\n"),
        )
    } else if path.ends_with("/messages") {
        let start = event(
            json!({ "type": "message_start", "message": { "usage": { "input_tokens": 100, "output_tokens": 1 } } }),
        );
        let pieces = pieces.map(|piece| event(json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": piece } })));
        let end = [
            json!({ "type": "message_delta", "usage": { "output_tokens": 7 } }),
            json!({ "type": "message_stop" }),
        ];
        ([start].into_iter().chain(pieces).collect(), end.map(event).concat())
    } else {
        let end = [
            json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 100, "completion_tokens": 7 } }),
        ];
        (
            pieces
                .map(|piece| event(json!({ "choices": [{ "delta": { "content": piece } }] })))
                .collect(),
            end.map(event).concat() + "data: [DONE]\n\n",
        )
    }
}

/// A whole stream that calls tools. Each input comes in two pieces, if the dialect allows that.
fn calling(path: &str, calls: &[(&str, String)]) -> String {
    let each = calls.iter().enumerate().map(|(index, (name, input))| {
        let id = format!("id{index}");
        let (start, end) = input.split_at(input.len() / 2);
        if path.ends_with("/api/chat") {
            let arguments = serde_json::from_str(input).unwrap_or(json!(input));
            return format!("{}\n", json!({ "message": { "tool_calls": [{ "function": { "name": name, "arguments": arguments } }] } }));
        }
        let pieces = if path.ends_with("/messages") {
            let more = |text| json!({ "type": "content_block_delta", "delta": { "type": "input_json_delta", "partial_json": text } });
            [json!({ "type": "content_block_start", "content_block": { "type": "tool_use", "id": id, "name": name, "input": {} } }), more(start), more(end)]
        } else {
            let more = |text| json!({ "index": index, "function": { "arguments": text } });
            [json!({ "index": index, "id": id, "function": { "name": name } }), more(start), more(end)].map(|call| json!({ "choices": [{ "delta": { "tool_calls": [call] } }] }))
        };
        pieces.map(|piece| format!("data: {piece}\n\n")).concat()
    });
    String::from_iter(each) + &stream(path, "").1
}

/// Reads a request from `client`, and returns its head and its JSON body.
pub fn request(client: &TcpStream) -> (String, Value) {
    let mut reader = BufReader::new(client);
    let mut head = String::new();
    while reader.read_line(&mut head).is_ok_and(|length| length > 2) {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body =
        serde_json::from_reader(reader.by_ref().take(length.unwrap_or(0))).unwrap_or_default();
    (head, body)
}

/// Answers one request: a prompt with the next turn, and anything else with the list of models.
fn serve(mut client: TcpStream, state: &Mutex<State>) {
    let (head, body) = request(&client);
    let path = head.split(' ').nth(1).unwrap_or_default().to_owned();
    let is_prompt = head.starts_with("POST");
    if is_prompt {
        state.lock().unwrap().prompts.push((head, body.clone()));
        while matches!(state.lock().unwrap().turns[0], Turn::Wait) {
            thread::sleep(std::time::Duration::from_millis(10));
        }
    }
    let mut state = state.lock().unwrap();
    let turn = is_prompt.then(|| {
        if state.turns.len() > 1 {
            state.turns.pop_front().unwrap()
        } else {
            state.turns[0].clone()
        }
    });
    let entry = |(id, is_remote): &(&str, bool)| json!({ "id": id, "name": id, "remote_host": if *is_remote { "https://ollama.com" } else { "" } });
    let models = json!({ if path == "/api/tags" { "models" } else { "data" }: Vec::from_iter(state.models.iter().map(entry)) });
    drop(state);
    let (status, header, body) = match &turn {
        None => (200, "", models.to_string()),
        Some(Turn::Say(text)) => (200, "", <[_; 2]>::from(stream(&path, text)).concat()),
        Some(Turn::Tell(text)) => (200, "", <[_; 2]>::from(stream(&path, text)).concat()),
        Some(Turn::Reply(reply)) => {
            (200, "", <[_; 2]>::from(stream(&path, &reply(&body.to_string()))).concat())
        }
        Some(Turn::Call(calls)) => (200, "", calling(&path, calls)),
        Some(Turn::Refuse(status, header, body)) => (*status, *header, body.to_string()),
        Some(Turn::Cut | Turn::Hang | Turn::Wait) => (200, "", stream(&path, "Half of ").0),
        Some(Turn::Raw(body)) => (200, "", body.to_string()),
    };
    let _ = write!(client, "HTTP/1.1 {status} -\r\n{header}connection: close\r\n\r\n{body}");
    if let Some(Turn::Hang) = turn {
        let _ = client.read(&mut [0]);
    }
}

impl StandIn {
    /// Starts a server with these `models`, each of which says "Hello there."
    pub fn new(models: &[&'static str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State {
            turns: [Turn::Say("Hello there.")].into(),
            models: models.iter().map(|id| (*id, false)).collect(),
            prompts: Vec::new(),
        };
        let stand_in = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(state.into()),
        };
        let state = stand_in.state.clone();
        thread::spawn(move || {
            for (client, state) in listener.incoming().flatten().zip(std::iter::repeat(state)) {
                thread::spawn(move || serve(client, &state));
            }
        });
        stand_in
    }

    /// Replaces the responses to come with `turns`.
    pub fn will(&self, turns: impl IntoIterator<Item = Turn>) {
        self.state.lock().unwrap().turns = turns.into_iter().collect();
    }

    /// How many prompts [`StandIn::heard`] would return.
    pub fn count(&self) -> usize {
        self.state.lock().unwrap().prompts.len()
    }

    /// The bodies of the prompts that have come since this was last called.
    pub fn heard(&self) -> Vec<Value> {
        self.state.lock().unwrap().prompts.drain(..).map(|(_, body)| body).collect()
    }
}

impl Device {
    /// Adds the only model of a new stand-in for `provider`.
    pub fn add_stand_in(&self, provider: &str, model: &'static str, flags: &[&str]) -> StandIn {
        let server = StandIn::new(&[model]);
        self.piped(
            &[&["model", "add", provider, "--url", &server.url, "--key-file", "-"], flags].concat(),
            KEY,
        )
        .expect(0);
        server
    }
}

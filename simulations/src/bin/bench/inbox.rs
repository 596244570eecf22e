//! How long a daemon takes from a complete file in its inbox to its request for a model.

use std::{
    cell::RefCell,
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    thread,
    time::Duration,
};

use meshnode::{Node, ops::SendMessage};
use meshnode_store::Home;
use serde_json::json;

use crate::{
    corpus::Corpus,
    daemons::Daemon,
    measure::{Bench, in_process},
};

const MEMORIES: usize = 100_000;
/// The messages are spread over this many senders, so that none trips the circuit breaker.
const SENDERS: usize = 10;
const MESSAGES: usize = 100;

/// A model server's list of models.
pub const MODELS: &str = r#"{"data": [{"id": "model"}]}"#;
/// A model server's answer to a prompt.
pub const ANSWER: &str =
    r#"data: {"choices": [{"delta": {"content": "Yes."}, "finish_reason": "stop"}]}"#;

/// Reads one request, and returns a function that answers it with a body. Failures are ignored,
/// since the client may have been killed.
pub fn accept(server: &TcpListener) -> impl FnOnce(&str) + use<> {
    let mut client = BufReader::new(server.accept().unwrap().0);
    let mut head = String::new();
    while client.read_line(&mut head).is_ok_and(|length| length > 2) {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    drop(client.read_exact(&mut vec![0; length.unwrap_or(0)]));
    move |body| drop(write!(client.get_mut(), "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}"))
}

/// Times each message until the model's server is asked. `prepare` returns the function that hands
/// the message over, and the clock starts when that is called.
fn measure<F: FnOnce()>(name: &str, server: &TcpListener, prepare: impl Fn(usize) -> F) {
    let mut times = Vec::new();
    for n in 0..MESSAGES {
        thread::sleep(Duration::from_millis(300));
        let hand_over = prepare(n);
        let mut answer = None;
        let cost = in_process(|| {
            hand_over();
            answer = Some(accept(server));
        });
        answer.unwrap()(ANSWER);
        times.push(cost.wall);
    }
    times.sort();
    println!(
        "| {name} | {:.1?} | {:.1?} | {:.1?} |",
        times[MESSAGES / 2],
        times[MESSAGES * 95 / 100],
        times[MESSAGES - 1]
    );
}

pub fn report(corpus: &Corpus) {
    let bench = &Bench::new();
    let server = &TcpListener::bind("127.0.0.1:0").unwrap();
    bench.run("a", &["init"]);
    bench.run("a", &["import", &corpus.write(bench, 0..MEMORIES)]);
    thread::scope(|scope| {
        scope.spawn(|| accept(server)(MODELS));
        let url = format!("http://{}", server.local_addr().unwrap());
        bench.run("a", &["model", "add", "llamacpp", "--url", &url]);
    });
    for sender in 0..SENDERS {
        bench.run("a", &["message", "allow", &sender.to_string()]);
    }
    let _daemon = Daemon::start(bench, "a");
    let inbox = &bench.path("a").join("inbox");
    println!(
        "\n| until the request, at 100,000 memories | median | 95th percentile | most |\n|---|---|---|---|"
    );
    measure("a file, whose sender may see only its own exchanges", server, |n| {
        let envelope = json!({ "sender": (n % SENDERS).to_string(), "payload": { "content": corpus.new_text(n) } });
        fs::write(inbox.join("draft"), envelope.to_string()).unwrap();
        move || fs::rename(inbox.join("draft"), inbox.join(format!("{n}.skc.json"))).unwrap()
    });
    let node = &RefCell::new(Node::new(Home::new(bench.path("a"))).unwrap());
    measure("the owner's message, which may draw on all", server, |n| {
        let message =
            SendMessage { to: "assistant".to_owned(), text: corpus.new_text(n), local_only: false };
        move || drop(node.borrow_mut().call(message).unwrap())
    });
}

//! A bare MCP client, which sees every byte that the server writes.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::world::Device;

/// A running MCP server, which is killed when this is dropped.
pub struct Session {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Device {
    /// Starts `meshnode mcp` with these `flags`.
    pub fn mcp(&self, flags: &[&str]) -> Session {
        Session::start(self.command(&["mcp"]).args(flags))
    }
}

impl Session {
    /// Starts `command` as an MCP server, and completes the handshake.
    pub fn start(command: &mut Command) -> Self {
        Self::offering(command, json!({}))
    }

    /// Like [`Session::start`], for a client that has these `capabilities`.
    pub fn offering(command: &mut Command, capabilities: Value) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut session = Self { output: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({ "name": "tester", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client });
        assert_eq!(session.ask("initialize", hello)["result"]["serverInfo"]["name"], "meshnode");
        session.write(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#);
        session
    }

    /// Sends `line` as it is, whether or not it is valid.
    pub fn write(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Sends a request without waiting for its reply.
    pub fn send(&mut self, id: usize, method: &str, params: Value) {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.write(&request.to_string());
    }

    /// Reads the next line, which must be JSON-RPC.
    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let message: Value = serde_json::from_str(&line).expect(&line);
        assert_eq!(message["jsonrpc"], "2.0");
        message
    }

    /// Sends a request, and returns the next message.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(0, method, params);
        self.receive()
    }

    /// The tools that the server lists.
    pub fn tools(&mut self) -> Vec<Value> {
        self.ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    /// Calls a tool, and returns the whole reply.
    pub fn try_call(&mut self, name: &str, input: Value) -> Value {
        self.ask("tools/call", json!({ "name": name, "arguments": input }))
    }

    /// Calls a tool that must succeed, and returns its structured result.
    #[track_caller]
    pub fn call(&mut self, name: &str, input: Value) -> Value {
        let mut reply = self.try_call(name, input);
        assert_eq!(reply["result"]["isError"], false, "{reply}");
        reply["result"]["structuredContent"].take()
    }

    /// Calls a tool that must fail, and returns the error as the model would see it.
    #[track_caller]
    pub fn fails(&mut self, name: &str, input: Value) -> String {
        let reply = self.try_call(name, input);
        let is_error = reply["result"]["isError"] == true;
        let text = reply["result"]["content"][0]["text"].as_str().filter(|_| is_error);
        text.or(reply["error"]["message"].as_str()).unwrap_or_else(|| panic!("{reply}")).to_owned()
    }

    /// The texts that a search finds.
    #[track_caller]
    pub fn found(&mut self, query: &str) -> Vec<String> {
        let found = self.call("search", json!({ "query": query }));
        let hits = found["results"].as_array().unwrap().iter();
        hits.map(|hit| hit["text"].as_str().unwrap().to_owned()).collect()
    }

    /// Sends the server SIGTERM, and asserts that it exits with success.
    pub fn terminate(mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(self.child.wait().unwrap().success());
    }

    /// Closes the server's input, and returns the rest of its output. It must exit with success.
    #[track_caller]
    pub fn close(mut self) -> String {
        drop(self.child.stdin.take());
        let rest = std::io::read_to_string(&mut self.output).unwrap();
        assert_eq!(self.child.wait().unwrap(), ExitStatus::default());
        rest
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

//! One call to one model, with its retries and limits.

use std::{
    io::{self, BufRead, BufReader, Read},
    thread,
    time::Duration,
};

use meshnode_platform::http;
use reqwest::{Method, blocking::Response};
use serde_json::Value as Json;

use crate::{Dialect, Failure, Model, Prompt, Provider, Reply, Settings, dialect::complaint};

const ATTEMPTS: u32 = 3;
/// A server that asks for a longer pause than this is passed over.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const CONNECTING: Duration = Duration::from_secs(5);
/// Each token comes in an envelope of a few hundred bytes.
const MAX_STREAM_BYTES: u64 = 64 << 20;
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_CALLS: usize = 32;

fn failure(
    error: &(dyn std::error::Error + 'static),
    patience: Duration,
    otherwise: fn(String) -> Failure,
) -> Failure {
    let causes = || {
        std::iter::successors(Some(error), |why| {
            why.downcast_ref::<io::Error>().and_then(|it| Some(it.get_ref()? as _)).or(why.source())
        })
    };
    match causes()
        .filter_map(|why| why.downcast_ref::<reqwest::Error>())
        .any(|it| it.is_timeout() && !it.is_connect())
    {
        true => Failure::Silent(patience),
        false => otherwise(causes().last().map(ToString::to_string).unwrap_or_default()),
    }
}

impl Model {
    /// A server's own words, cut short, and without the key that some quote back.
    fn quote(&self, words: &str) -> String {
        let words =
            self.key.iter().fold(words.trim().to_owned(), |words, key| words.replace(key, "[key]"));
        words[..words.floor_char_boundary(300)].to_owned()
    }

    /// Sends one request. It fails if the server is silent for as long as `patience`, also mid-answer.
    pub(crate) fn send(
        &self,
        path: &str,
        body: Option<&Json>,
        patience: Duration,
    ) -> Result<Response, Failure> {
        // Neither a proxy nor a redirect may take a local model's prompt, or any key, elsewhere.
        let options = http::Options {
            use_proxy: !(self.is_local || self.is_on_this_device()),
            follow_redirects: false,
            skip_certificates: self.url.starts_with("http:"),
            timeout: Some(patience),
            connect_timeout: Some(CONNECTING),
            ..http::Options::default()
        };
        let failed = |why: reqwest::Error| failure(&why, patience, Failure::Unreachable);
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let client = http::client(options).map_err(failed)?;
        let mut request = client.request(method, format!("{}{path}", self.url));
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        if self.dialect == Dialect::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request = match (&self.key, self.dialect) {
            (Some(key), Dialect::Anthropic) => request.header("x-api-key", key),
            (Some(key), _) => request.bearer_auth(key),
            (None, _) => request,
        };
        let response = request.send().map_err(failed)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let number = |name| response.headers().get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
        let seconds =
            number("retry-after-ms").map(|millis| millis / 1000.0).or(number("retry-after"));
        let (status, pause) =
            (response.status(), seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()));
        let said =
            serde_json::from_reader(BufReader::new(response.take(64 << 10))).unwrap_or(Json::Null);
        let words = complaint(&said).or(status.canonical_reason()).unwrap_or_default();
        Err(Failure::Status(status.as_u16(), self.quote(words), pause))
    }

    fn send_and_retry(
        &self,
        path: &str,
        body: &Json,
        patience: Duration,
    ) -> Result<Response, Failure> {
        for attempt in 1..ATTEMPTS {
            match self.send(path, Some(body), patience) {
                Err(Failure::Status(408 | 409 | 429 | 500.., _, pause))
                    if pause.is_none_or(|it| it <= LONGEST_PAUSE) =>
                {
                    thread::sleep(pause.unwrap_or(Duration::from_millis(250 << attempt)));
                }
                sent => return sent,
            }
        }
        self.send(path, Some(body), patience)
    }

    /// Has an Ollama on this device load it, so that its first answer need not wait for that.
    pub fn warm_up(&self) {
        if self.dialect == Dialect::Ollama && self.is_local && self.is_on_this_device() {
            let options = serde_json::json!({ "num_ctx": crate::dialect::ollama::LEAST_CONTEXT });
            let body = serde_json::json!({ "model": self.id, "stream": false, "options": options });
            let _ = self.send("/api/generate", Some(&body), Duration::from_secs(120));
        }
    }

    /// Puts `prompt` to it, and gives `sink` the answer as it comes.
    pub fn ask(
        &self,
        prompt: &Prompt,
        settings: &Settings,
        sink: &mut dyn FnMut(&str) -> io::Result<()>,
    ) -> Result<Reply, Failure> {
        // An Ollama's model may have been pointed at a cloud since it was added.
        if prompt.is_local_only
            && (!self.is_local || self.provider == Provider::Ollama && self.is_passed_on()?)
        {
            return Err(Failure::NotLocal);
        }
        let ((path, body), patience) = (
            self.dialect.request(self, prompt, &settings.profile(self)),
            settings.patience(prompt.tier),
        );
        let stream =
            BufReader::new(self.send_and_retry(path, &body, patience)?.take(MAX_STREAM_BYTES));
        let (mut reply, mut has_ended) = (Reply::default(), false);
        for line in stream.lines() {
            let line = match line {
                Err(_) if has_ended => break,
                line => line.map_err(|why| failure(&why, patience, Failure::BrokeOff))?,
            };
            let data = if self.dialect == Dialect::Ollama {
                Some(&*line)
            } else {
                line.strip_prefix("data:")
            };
            let json: Json = match data.map(str::trim) {
                None | Some("") => continue,
                Some("[DONE]") => {
                    has_ended = true;
                    break;
                }
                Some(data) => serde_json::from_str(data)
                    .map_err(|_| Failure::BrokeOff("it is not JSON".into()))?,
            };
            if !json["error"].is_null() {
                return Err(Failure::BrokeOff(
                    self.quote(complaint(&json).unwrap_or("it gave no reason")),
                ));
            }
            let piece = self.dialect.read(&json, &mut reply);
            reply.text += piece.text;
            has_ended |= piece.is_last;
            let calls = reply.calls.iter().map(|call| call.name.len() + call.arguments.len());
            if reply.calls.len() > MAX_CALLS
                || reply.text.len() + calls.sum::<usize>() > MAX_TEXT_BYTES
            {
                return Err(Failure::BrokeOff("it has over 256 KiB, or over 32 calls".into()));
            }
            sink(piece.text).map_err(|_| Failure::Unheard)?;
            // Only OpenAI's dialect gives its counts after the end.
            if has_ended && self.dialect != Dialect::OpenAi {
                break;
            }
        }
        if !has_ended {
            return Err(Failure::BrokeOff("the stream ended early".into()));
        } else if reply.text.trim().is_empty() && reply.calls.is_empty() {
            return Err(Failure::Empty);
        }
        for (place, call) in
            reply.calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty())
        {
            call.id = format!("call_{}_{place}", prompt.rounds.len());
        }
        let or_about = |count: u64, about: u64| if count > 0 { count } else { about };
        reply.tokens.input = or_about(reply.tokens.input, prompt.size());
        reply.tokens.output = or_about(reply.tokens.output, reply.text.len().div_ceil(4) as u64);
        Ok(reply)
    }
}

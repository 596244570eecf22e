//! One call to one model, with its retries and limits.

use std::{
    error::Error,
    io::{self, BufRead, BufReader, Read},
    thread,
    time::Duration,
};

use meshnode_platform::http;
use reqwest::{Method, blocking::Response};
use serde_json::Value as Json;

use crate::{Dialect, Failure, Model, Prompt, Provider, Reply, Settings, dialect::error_message};

const ATTEMPTS: u32 = 3;
/// A server that asks for a longer pause than this is passed over.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const CONNECTING: Duration = Duration::from_secs(5);
/// Each token comes in an envelope of a few hundred bytes.
const MAX_STREAM_BYTES: u64 = 64 << 20;
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_CALLS: usize = 32;
/// The most that is read of an error's body.
const MAX_ERROR_BYTES: u64 = 64 << 10;
/// The most of a server's own words that a failure quotes.
const MAX_QUOTED_BYTES: usize = 300;
/// How long an Ollama may take to load a model.
const WARM_UP_TIMEOUT: Duration = Duration::from_secs(120);

/// The error that caused `error`. An [`io::Error`]'s `source` would skip the error that it wraps.
fn cause_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

/// [`Failure::Silent`] if `error` is a timeout after connecting, and `otherwise` with the words of
/// its root cause.
fn failure(
    error: &(dyn Error + 'static),
    patience: Duration,
    otherwise: fn(String) -> Failure,
) -> Failure {
    let mut root = error;
    loop {
        let request_error = root.downcast_ref::<reqwest::Error>();
        if request_error.is_some_and(|error| error.is_timeout() && !error.is_connect()) {
            return Failure::Silent(patience);
        }
        match cause_of(root) {
            Some(cause) => root = cause,
            None => return otherwise(root.to_string()),
        }
    }
}

/// How long a server asks to be left alone, if it says.
fn retry_after(response: &Response) -> Option<Duration> {
    let number = |name| response.headers().get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let seconds =
        number("retry-after-ms").map(|millis| millis / 1000.0).or(number("retry-after"))?;
    Duration::try_from_secs_f64(seconds).ok()
}

fn is_too_large(reply: &Reply) -> bool {
    let call_bytes: usize =
        reply.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
    reply.calls.len() > MAX_CALLS || reply.text.len() + call_bytes > MAX_TEXT_BYTES
}

/// Makes up the call ids and token counts that the server did not give.
fn fill_gaps(reply: &mut Reply, prompt: &Prompt) {
    for (index, call) in reply.calls.iter_mut().enumerate() {
        if call.id.is_empty() {
            call.id = format!("call_{}_{index}", prompt.rounds.len());
        }
    }
    if reply.tokens.input == 0 {
        reply.tokens.input = prompt.size();
    }
    if reply.tokens.output == 0 {
        reply.tokens.output = reply.text.len().div_ceil(4) as u64;
    }
}

impl Model {
    /// A server's own words, cut short, and without the key that some quote back.
    fn quote(&self, words: &str) -> String {
        let words = match &self.key {
            Some(key) => words.trim().replace(key, "[key]"),
            None => words.trim().to_owned(),
        };
        words[..words.floor_char_boundary(MAX_QUOTED_BYTES)].to_owned()
    }

    /// Sends one request. It fails if the server is silent for as long as `patience`, also
    /// mid-answer.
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
        let status = response.status();
        let pause = retry_after(&response);
        let error_body = BufReader::new(response.take(MAX_ERROR_BYTES));
        let json = serde_json::from_reader(error_body).unwrap_or(Json::Null);
        let words = error_message(&json).or(status.canonical_reason()).unwrap_or_default();
        Err(Failure::Status(status.as_u16(), self.quote(words), pause))
    }

    /// Posts `body`, and tries again after a pause if the server is busy or has failed.
    fn send_and_retry(
        &self,
        path: &str,
        body: &Json,
        patience: Duration,
    ) -> Result<Response, Failure> {
        for attempt in 1..ATTEMPTS {
            match self.send(path, Some(body), patience) {
                Err(Failure::Status(408 | 409 | 429 | 500.., _, pause))
                    if pause.is_none_or(|pause| pause <= LONGEST_PAUSE) =>
                {
                    thread::sleep(pause.unwrap_or(Duration::from_millis(250 << attempt)));
                }
                sent => return sent,
            }
        }
        self.send(path, Some(body), patience)
    }

    /// Has an Ollama on this device load the model, so that its first answer need not wait for
    /// that.
    pub fn warm_up(&self) {
        if self.dialect == Dialect::Ollama && self.is_local && self.is_on_this_device() {
            let options = serde_json::json!({ "num_ctx": crate::dialect::ollama::LEAST_CONTEXT });
            let body = serde_json::json!({ "model": self.id, "stream": false, "options": options });
            let _ = self.send("/api/generate", Some(&body), WARM_UP_TIMEOUT);
        }
    }

    /// Puts `prompt` to the model, and gives `sink` the answer as it comes.
    pub fn ask(
        &self,
        prompt: &Prompt,
        settings: &Settings,
        sink: &mut dyn FnMut(&str) -> io::Result<()>,
    ) -> Result<Reply, Failure> {
        if prompt.is_local_only && !self.keeps_prompts_local()? {
            return Err(Failure::NotLocal);
        }
        let (path, body) = self.dialect.request(self, prompt, &settings.profile(self));
        let patience = settings.timeout(prompt.tier);
        let response = self.send_and_retry(path, &body, patience)?;
        let mut reply = self.read_stream(response, patience, sink)?;
        if reply.text.trim().is_empty() && reply.calls.is_empty() {
            return Err(Failure::Empty);
        }
        fill_gaps(&mut reply, prompt);
        Ok(reply)
    }

    fn keeps_prompts_local(&self) -> Result<bool, Failure> {
        if self.is_local && self.provider == Provider::Ollama {
            // An Ollama's model may have been pointed at a cloud since it was added.
            return Ok(!self.is_passed_on()?);
        }
        Ok(self.is_local)
    }

    /// Reads a streamed answer to its end, and gives `sink` each piece of its text.
    fn read_stream(
        &self,
        response: Response,
        patience: Duration,
        sink: &mut dyn FnMut(&str) -> io::Result<()>,
    ) -> Result<Reply, Failure> {
        let mut reply = Reply::default();
        let mut has_ended = false;
        for line in BufReader::new(response.take(MAX_STREAM_BYTES)).lines() {
            let line = match line {
                Ok(line) => line,
                // The answer is whole, and only its token counts are lost.
                Err(_) if has_ended => break,
                Err(why) => return Err(failure(&why, patience, Failure::BrokeOff)),
            };
            let Some(data) = self.dialect.data_in(&line) else { continue };
            if data == "[DONE]" {
                return Ok(reply);
            }
            let json: Json = serde_json::from_str(data)
                .map_err(|_| Failure::BrokeOff("it is not JSON".into()))?;
            if !json["error"].is_null() {
                let why = error_message(&json).unwrap_or("it gave no reason");
                return Err(Failure::BrokeOff(self.quote(why)));
            }
            let piece = self.dialect.read(&json, &mut reply);
            reply.text += piece.text;
            has_ended |= piece.is_last;
            if is_too_large(&reply) {
                return Err(Failure::BrokeOff("it has over 256 KiB, or over 32 calls".into()));
            }
            sink(piece.text).map_err(|_| Failure::Unheard)?;
            // Only OpenAI's dialect gives its counts after the end.
            if has_ended && self.dialect != Dialect::OpenAi {
                break;
            }
        }
        if has_ended { Ok(reply) } else { Err(Failure::BrokeOff("the stream ended early".into())) }
    }
}

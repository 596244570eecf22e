//! The adapter for a Telegram bot, which polls the Bot API.

use std::{
    env,
    io::{BufReader, Read},
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

use meshnode_identity::web;
use meshnode_platform::{http, socket::Stream};
use reqwest::blocking::Client;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::wire::{self, Down, Heard, Receipt, Up};

/// The address of the Bot API.
pub const URL: &str = "https://api.telegram.org";
/// The longest message that Telegram takes, in UTF-16 units.
pub const LIMIT: usize = 4096;
/// How long Telegram may hold a poll open while it has no update.
const POLL_SECONDS: u64 = 30;
/// The longest pause that is waited out when Telegram asks for one.
const MAX_RETRY_SECONDS: u64 = 30;
const MAX_RESPONSE_BYTES: u64 = 32 << 20;
/// The environment variables in which the daemon passes a bot's URL and token to the adapter.
const VARIABLES: [&str; 2] = ["TELEGRAM_URL", "TELEGRAM_TOKEN"];

/// A Telegram bot's address and credentials.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bot {
    /// The address of its Bot API server.
    pub url: String,
    token: String,
}

// Written by hand, to keep the token out of any output.
impl std::fmt::Debug for Bot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.url)
    }
}

/// Why a call to the Bot API failed.
struct ApiError {
    /// Telegram's error code, if it gave one.
    code: Option<u64>,
    message: String,
}

impl ApiError {
    fn without_code(message: String) -> Self {
        Self { code: None, message }
    }
}

/// A client of the Bot API, for one bot.
struct Api(Bot, Client);

fn looks_like_token(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b":_-".contains(&byte);
    text.contains(':') && text.bytes().all(is_allowed)
}

impl Bot {
    /// Asks the server at `url` for the bot that has `token`. Returns the bot and its user name.
    pub fn find(url: &str, token: &str) -> Result<(Self, String), String> {
        let bot = Self {
            url: url.trim().trim_end_matches('/').to_owned(),
            token: token.trim().to_owned(),
        };
        if !looks_like_token(&bot.token) {
            return Err(
                "that is not a bot's token, which @BotFather gives in the form 123456:ABC".into()
            );
        }
        let protects_token = reqwest::Url::parse(&bot.url)
            .is_ok_and(|url| url.scheme() == "https" || web::is_loopback(&url));
        if !protects_token {
            return Err("--url must start with https://, unless it is on this device".into());
        }
        let api = Api::of(bot.clone())?;
        let profile = api.call("getMe", &json!({})).map_err(|error| error.message)?;
        let user_name = profile["username"].as_str().unwrap_or_default().to_owned();
        Ok((bot, user_name))
    }

    /// The environment that tells the adapter's process about this bot.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &String)> {
        VARIABLES.into_iter().zip([&self.url, &self.token])
    }
}

impl Api {
    fn of(bot: Bot) -> Result<Self, String> {
        let client = http::client(http::Options {
            skip_certificates: bot.url.starts_with("http:"),
            timeout: Some(Duration::from_secs(POLL_SECONDS + 10)),
            ..Default::default()
        });
        Ok(Self(bot, client.map_err(|why| why.to_string())?))
    }

    fn call_once(&self, method: &str, input: &Json) -> Result<Json, ApiError> {
        let Self(Bot { url, token }, client) = self;
        let request = client
            .post(format!("{url}/bot{token}/{method}"))
            .header("content-type", "application/json");
        // The error's own text is dropped, since it quotes the URL and so the token.
        let response = request
            .body(input.to_string())
            .send()
            .map_err(|_| ApiError::without_code(format!("{url} could not be reached")))?;
        let status = response.status();
        serde_json::from_reader(BufReader::new(response.take(MAX_RESPONSE_BYTES)))
            .map_err(|_| ApiError::without_code(format!("{url} answered {status}")))
    }

    /// Calls `method` and returns its result. Tries a second time if the server asks for a short pause.
    fn call(&self, method: &str, input: &Json) -> Result<Json, ApiError> {
        let mut response = self.call_once(method, input)?;
        if let Some(seconds) = response["parameters"]["retry_after"].as_u64()
            && seconds <= MAX_RETRY_SECONDS
        {
            thread::sleep(Duration::from_secs(seconds));
            response = self.call_once(method, input)?;
        }
        if response["ok"] == true {
            return Ok(response["result"].take());
        }
        let Self(bot, _) = self;
        let why = response["description"].as_str().unwrap_or("it gave no reason");
        let why = why.replace(&bot.token, "[token]");
        Err(ApiError {
            code: response["error_code"].as_u64(),
            message: format!("Telegram said: {why:.200}"),
        })
    }

    fn send_message(&self, chat: &str, text: &str) -> Receipt {
        // With no parse mode, text stays text. A preview would have Telegram fetch any link that a model wrote.
        let input = json!({ "chat_id": chat, "text": text, "link_preview_options": { "is_disabled": true } });
        match self.call("sendMessage", &input) {
            Ok(_) => Receipt::default(),
            Err(ApiError { code, message }) => {
                // Trying again does not mend a bad request, or a user who has blocked the bot.
                let permanent = matches!(code, Some(400 | 403));
                Receipt { error: Some(message), permanent }
            }
        }
    }
}

/// The message in one of Telegram's updates, unless it is from a bot, or is in a group and has no text.
fn message_in(update: &Json) -> Option<Heard> {
    let message = &update["message"];
    let private = message["chat"]["type"] == "private";
    let text = message["text"].as_str().or(message["caption"].as_str());
    let is_from_person = message["from"]["is_bot"] == false;
    if !is_from_person || (!private && text.is_none()) {
        return None;
    }
    Some(Heard {
        id: message["message_id"].to_string(),
        chat: message["chat"]["id"].to_string(),
        user: message["from"]["id"].to_string(),
        text: text.unwrap_or_default().to_owned(),
        private,
    })
}

/// The state shared by the thread that polls Telegram and the thread that obeys the daemon.
struct Session {
    api: Api,
    daemon: Stream,
    writing: Mutex<()>,
}

impl Session {
    fn tell(&self, frame: &Up) -> Result<(), String> {
        let _turn = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        wire::write(&self.daemon, frame).map_err(|why| why.to_string())
    }

    /// Passes Telegram's messages to the daemon, until something fails.
    ///
    /// Asking for the next update confirms the one before, so that waits until `received` says that
    /// the daemon has it.
    fn poll(&self, received: &mpsc::Receiver<()>) -> Result<(), String> {
        let mut offset = 0;
        // The first poll returns at once, so that the daemon soon learns that the adapter works.
        let mut timeout = 0;
        loop {
            let input =
                json!({ "offset": offset, "timeout": timeout, "allowed_updates": ["message"] });
            let updates = self.api.call("getUpdates", &input).map_err(|error| error.message)?;
            self.tell(&Up::Alive)?;
            for update in updates.as_array().into_iter().flatten() {
                if let Some(message) = message_in(update) {
                    self.tell(&Up::Message(message))?;
                    received.recv().map_err(|why| why.to_string())?;
                }
                if let Some(id) = update["update_id"].as_i64() {
                    offset = id + 1;
                }
            }
            timeout = POLL_SECONDS;
        }
    }

    /// Carries out the daemon's frames, until it hangs up.
    fn obey(&self, received: &mpsc::Sender<()>) -> Result<(), String> {
        while let Ok(frame) = wire::read(&self.daemon) {
            match frame {
                Down::Send { chat, text } => {
                    let receipt = self.api.send_message(&chat, &text);
                    self.tell(&Up::Sent(receipt))?;
                }
                Down::Received { id, chat, reply, secret } => {
                    // The daemon has dealt with the message, whether or not these two calls succeed.
                    if secret {
                        let message =
                            json!({ "chat_id": chat, "message_id": id.parse::<i64>().ok() });
                        let _ = self.api.call("deleteMessage", &message);
                    }
                    if let Some(reply) = reply {
                        self.api.send_message(&chat, &reply);
                    }
                    let _ = received.send(());
                }
            }
        }
        Ok(())
    }
}

/// Serves the bot in the environment until the `daemon` hangs up, or Telegram fails.
pub fn serve(daemon: Stream) -> Result<(), String> {
    let [Ok(url), Ok(token)] = VARIABLES.map(env::var) else {
        return Err("only the daemon starts this".into());
    };
    let session =
        Arc::new(Session { api: Api::of(Bot { url, token })?, daemon, writing: Mutex::default() });
    let (result_sender, results) = mpsc::channel();
    let (received_sender, received) = mpsc::channel();
    thread::spawn({
        let session = session.clone();
        let result_sender = result_sender.clone();
        move || result_sender.send(session.poll(&received))
    });
    thread::spawn(move || result_sender.send(session.obey(&received_sender)));
    // The first thread to end decides the outcome.
    results.recv().unwrap_or(Ok(()))
}

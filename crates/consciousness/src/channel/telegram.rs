//! The adapter for a Telegram bot, which polls the Bot API.

use std::{
    env,
    io::{BufReader, Read},
    os::unix::net::UnixStream,
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

use meshnode_identity::web;
use reqwest::{blocking::Client, redirect};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::wire::{self, Down, Heard, Receipt, Up};
use crate::tools::Told;

/// Where the Bot API is.
pub const URL: &str = "https://api.telegram.org";
/// The longest message.
pub const LIMIT: usize = 4096;
const POLL_SECONDS: u64 = 30;
const VARIABLES: [&str; 2] = ["TELEGRAM_URL", "TELEGRAM_TOKEN"];

/// One bot.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bot {
    /// Its server.
    pub url: String,
    token: String,
}

impl std::fmt::Debug for Bot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.url)
    }
}

/// Why a call failed, with the server's code for that.
struct Refusal(u64, String);

struct Api(Bot, Client);

impl Bot {
    /// The one with `token`, and its user name, if the server at `url` knows it.
    pub fn find(url: &str, token: &str) -> Told<(Self, String)> {
        let bot = Self {
            url: url.trim().trim_end_matches('/').to_owned(),
            token: token.trim().to_owned(),
        };
        if !bot.token.contains(':')
            || !bot.token.bytes().all(|it| it.is_ascii_alphanumeric() || b":_-".contains(&it))
        {
            return Err(
                "that is not a bot's token, which @BotFather gives in the form 123456:ABC".into()
            );
        } else if !reqwest::Url::parse(&bot.url)
            .is_ok_and(|it| it.scheme() == "https" || web::is_loopback(&it))
        {
            return Err("--url must start with https://, unless it is on this device".into());
        }
        let me = Api::of(bot.clone())?.call("getMe", &json!({})).map_err(|Refusal(_, why)| why)?;
        Ok((bot, me["username"].as_str().unwrap_or_default().to_owned()))
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &String)> {
        VARIABLES.into_iter().zip([&self.url, &self.token])
    }
}

impl Api {
    fn of(bot: Bot) -> Told<Self> {
        let mut client = Client::builder().no_proxy().redirect(redirect::Policy::none());
        if bot.url.starts_with("http:") {
            client = client.tls_certs_only([]);
        }
        let client = client.timeout(Duration::from_secs(POLL_SECONDS + 10)).build();
        Ok(Self(bot, client.map_err(|why| why.to_string())?))
    }

    fn call_once(&self, method: &str, input: &Json) -> Result<Json, Refusal> {
        let Self(Bot { url, token }, client) = self;
        let request = client
            .post(format!("{url}/bot{token}/{method}"))
            .header("content-type", "application/json");
        // The error's own words have the URL, and so the token.
        let response = request
            .body(input.to_string())
            .send()
            .map_err(|_| Refusal(0, format!("{url} could not be reached")))?;
        let status = response.status();
        serde_json::from_reader(BufReader::new(response.take(32 << 20)))
            .map_err(|_| Refusal(0, format!("{url} answered {status}")))
    }

    /// Tries a second time if the server asks for a short pause.
    fn call(&self, method: &str, input: &Json) -> Result<Json, Refusal> {
        let mut said = self.call_once(method, input)?;
        if let Some(seconds @ ..=30) = said["parameters"]["retry_after"].as_u64() {
            thread::sleep(Duration::from_secs(seconds));
            said = self.call_once(method, input)?;
        }
        if said["ok"] == true {
            return Ok(said["result"].take());
        }
        let why = said["description"]
            .as_str()
            .unwrap_or("it gave no reason")
            .replace(&self.0.token, "[token]");
        Err(Refusal(said["error_code"].as_u64().unwrap_or(0), format!("Telegram said: {why:.200}")))
    }

    fn say(&self, chat: &str, text: &str) -> Receipt {
        // With no parse mode, text stays text. A preview would have Telegram fetch any link that a model wrote.
        let input = json!({ "chat_id": chat, "text": text, "link_preview_options": { "is_disabled": true } });
        self.call("sendMessage", &input).map_or_else(
            |Refusal(code, why)| Receipt { error: Some(why), permanent: matches!(code, 400 | 403) },
            |_| Receipt::default(),
        )
    }
}

/// What the thread that polls Telegram and the one that obeys the daemon share.
struct Session {
    api: Api,
    daemon: UnixStream,
    writing: Mutex<()>,
}

impl Session {
    fn tell(&self, frame: &Up) -> Told<()> {
        let _turn = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        wire::write(&self.daemon, frame).map_err(|why| why.to_string())
    }

    /// Confirms an update, by asking for the next, only once the daemon has it.
    fn poll(&self, received: &mpsc::Receiver<()>) -> Told<()> {
        let (mut offset, mut timeout) = (0, 0);
        loop {
            let input =
                json!({ "offset": offset, "timeout": timeout, "allowed_updates": ["message"] });
            let updates = self.api.call("getUpdates", &input).map_err(|Refusal(_, why)| why)?;
            self.tell(&Up::Alive)?;
            for update in updates.as_array().into_iter().flatten() {
                let message = &update["message"];
                let private = message["chat"]["type"] == "private";
                let text = message["text"].as_str().or(message["caption"].as_str());
                if message["from"]["is_bot"] == false && (private || text.is_some()) {
                    let [id, chat, user] =
                        [&message["message_id"], &message["chat"]["id"], &message["from"]["id"]]
                            .map(Json::to_string);
                    self.tell(&Up::Message(Heard {
                        id,
                        chat,
                        user,
                        text: text.unwrap_or_default().to_owned(),
                        private,
                    }))?;
                    received.recv().map_err(|why| why.to_string())?;
                }
                offset = update["update_id"].as_i64().map_or(offset, |id| id + 1);
            }
            timeout = POLL_SECONDS;
        }
    }

    fn obey(&self, received: &mpsc::Sender<()>) -> Told<()> {
        while let Ok(frame) = wire::read(&self.daemon) {
            match frame {
                Down::Send { chat, text } => self.tell(&Up::Sent(self.api.say(&chat, &text)))?,
                Down::Received { id, chat, reply, secret } => {
                    let message = json!({ "chat_id": chat, "message_id": id.parse::<i64>().ok() });
                    secret.then(|| self.api.call("deleteMessage", &message));
                    reply.map(|reply| self.api.say(&chat, &reply));
                    let _ = received.send(());
                }
            }
        }
        Ok(())
    }
}

/// Serves the bot in the environment until the `daemon` hangs up, or Telegram fails.
pub fn serve(daemon: UnixStream) -> Told<()> {
    let [Ok(url), Ok(token)] = VARIABLES.map(env::var) else {
        return Err("only the daemon starts this".into());
    };
    let session =
        Arc::new(Session { api: Api::of(Bot { url, token })?, daemon, writing: Mutex::default() });
    let (end, ended) = mpsc::channel();
    let (receive, received) = mpsc::channel();
    thread::spawn({
        let (session, end) = (session.clone(), end.clone());
        move || end.send(session.poll(&received))
    });
    thread::spawn(move || end.send(session.obey(&receive)));
    ended.recv().unwrap_or(Ok(()))
}

//! Channels: the Telegram adapter against a stand-in for the Bot API, and an adapter of the owner's own.

use std::{
    fs,
    io::Write,
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    other_languages::source,
    outside,
    running::{QUIC, eventually},
    stand_in::{Turn, request},
    world::{World, contains, files_in},
};

const TOKEN: &str = "123456:zqcanary-token_of-the-bot";

#[derive(Default)]
struct Bot {
    /// Those that are not confirmed.
    updates: Vec<Value>,
    count: u64,
    sent: Vec<Value>,
    deleted: Vec<Value>,
    /// What the next calls of `sendMessage` get, from the last. Null lets one through.
    refusals: Vec<Value>,
}

fn serve(mut client: TcpStream, bot: &Mutex<Bot>) {
    let (head, input) = request(&client);
    let method = head.split(' ').nth(1).unwrap_or_default().strip_prefix(&format!("/bot{TOKEN}/"));
    let refusal =
        |code: u16, why: &str| json!({ "ok": false, "error_code": code, "description": why });
    let mut state = bot.lock().unwrap();
    let done = |result| json!({ "ok": true, "result": result });
    let said = match method {
        Some("getMe") => done(json!({ "id": 123456, "is_bot": true, "username": "pear_bot" })),
        Some("getUpdates") => {
            state.updates.retain(|update| update["update_id"].as_u64() >= input["offset"].as_u64());
            for _ in 0..input["timeout"].as_u64().unwrap() * 100 {
                if !state.updates.is_empty() {
                    break;
                }
                drop(state);
                thread::sleep(Duration::from_millis(10));
                state = bot.lock().unwrap();
            }
            done(json!(state.updates))
        }
        Some("sendMessage") if input["text"].as_str().unwrap().encode_utf16().count() > 4096 => {
            refusal(400, "Bad Request: message is too long")
        }
        Some("sendMessage") => state
            .refusals
            .pop()
            .filter(|refusal| !refusal.is_null())
            .unwrap_or_else(|| done(state.sent.push_mut(input).clone())),
        Some("deleteMessage") => done(state.deleted.push_mut(input).is_object().into()),
        _ => refusal(401, "Unauthorized"),
    };
    let _ = write!(
        client,
        "HTTP/1.1 {} -\r\nconnection: close\r\n\r\n{said}",
        said["error_code"].as_u64().unwrap_or(200)
    );
}

#[test]
fn on_telegram_the_owner_logs_in_and_the_public_gets_no_private_memory_and_no_tools() {
    let world = World::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let bot = Arc::<Mutex<Bot>>::default();
    let laptop = world.founder("laptop");
    let url = format!("http://{}", listener.local_addr().unwrap());
    let shared = bot.clone();
    thread::spawn(move || {
        for (client, bot) in listener.incoming().flatten().zip(std::iter::repeat(shared)) {
            thread::spawn(move || serve(client, &bot));
        }
    });
    let add = |token| {
        laptop.piped(
            &["--json", "channel", "add", "tg", "--public", "--url", &url, "--token-file", "-"],
            token,
        )
    };
    assert!(add("1:wrong").expect(1).err.contains("Unauthorized"));
    let added = add(TOKEN).expect(0).json();
    let model = laptop.answering(&[]);
    let pin = added["pin"].as_str().unwrap();
    laptop.remember("zqcanaryprivate boiler");
    laptop.ok(&["remember", "zqcanarylocal boiler", "--local-only"]);
    laptop.ok(&["remember", "zqcanaryany boiler", "--grant", "*"]);
    laptop.ok(&["remember", "The shop opens at nine", "--grant", "public:tg"]);
    let write = |user: i64, chat: i64, text: &str| {
        let mut bot = bot.lock().unwrap();
        bot.count += 1;
        let chat = json!({ "id": chat, "type": if chat < 0 { "group" } else { "private" } });
        let message = json!({ "message_id": bot.count, "from": { "id": user, "is_bot": false }, "chat": chat, "text": text });
        let update = json!({ "update_id": 9000 + bot.count, "message": message });
        bot.updates.push(update);
    };
    let told = |count: usize| {
        eventually(&[&laptop], || bot.lock().unwrap().sent.len() >= count);
        Vec::from_iter(bot.lock().unwrap().sent.drain(..).map(|message| {
            assert!(
                message.get("parse_mode").is_none()
                    && message["link_preview_options"]["is_disabled"] == true
            );
            message["text"].as_str().unwrap().to_owned()
        }))
    };
    let talk = |user, chat, text: &str| (write(user, chat, text), told(1).concat()).1;
    let daemon = laptop.daemon(QUIC);
    assert!(
        talk(7, 7, "/login 1").contains("not the PIN")
            && talk(7, 7, &format!("/login {pin}")).contains("logged in")
    );
    assert!(
        talk(8, 8, &format!("/login {pin}")).contains("Only the owner")
            && bot.lock().unwrap().deleted.len() == 3
    );

    for (user, chat) in [(8, 8), (7, -100)] {
        assert_eq!(talk(user, chat, "The boiler?"), "Hello there.");
        let prompt = model.heard().remove(0);
        let text = prompt.to_string();
        assert!(
            text.contains("opens at nine")
                && !text.contains("zqcanary")
                && prompt.get("tools").is_none(),
            "{text}"
        );
    }
    assert_eq!(laptop.json(&["identity", "history"]), json!([]));

    // A long answer is split, waits out a 429, outlasts a crash, and goes on from the piece that failed.
    model.will([Turn::Wait]);
    write(7, 7, "The boiler?");
    eventually(&[&laptop], || model.count() == 1);
    drop(daemon);
    let long = "A <b>pear</b> 🍐 ".repeat(400);
    model.will([Turn::Tell(long.clone())]);
    bot.lock().unwrap().refusals.extend([
        json!({ "ok": false, "error_code": 502, "description": "Bad Gateway" }),
        Value::Null,
        json!({ "ok": false, "error_code": 429, "parameters": { "retry_after": 1 } }),
    ]);
    let _daemon = laptop.daemon(QUIC);
    assert_eq!(told(2).join(" "), long.trim());
    let prompt = model.heard().pop().unwrap().to_string();
    assert!(
        prompt.contains("zqcanaryprivate")
            && !prompt.contains("zqcanarylocal")
            && prompt.contains("job_show")
            && !prompt.contains("job_add")
    );

    bot.lock().unwrap().refusals.push(json!({ "ok": false, "error_code": 403, "description": "Forbidden: bot was blocked by the user" }));
    write(8, 8, "Bye");
    eventually(&[&laptop], || {
        laptop.messages().pop().unwrap()["trouble"]
            .as_str()
            .is_some_and(|text| text.contains("blocked"))
    });
    assert!(
        talk(7, 7, "/logout").contains("logged out")
            && talk(7, 7, "The boiler?").contains("not logged in")
    );
    assert_eq!(
        laptop.column(&["channel", "log", "tg"], "what")[..5],
        ["new_pin", "wrong_pin", "login", "refused", "public_message"]
    );
    let shown =
        [&["channel", "list"][..], &["channel", "log", "tg"], &["message", "list"], &["export"]]
            .map(|args| laptop.ok(&[&["--json"], args].concat()));
    let mut all = files_in(&laptop.home)
        .into_iter()
        .filter_map(|file| fs::read(file).ok())
        .chain(shown.map(String::into_bytes));
    assert!(!all.any(|bytes| contains(&bytes, "zqcanary-token") || contains(&bytes, pin)));
}

#[test]
fn an_adapter_in_python_gets_only_its_secrets_and_is_started_again() {
    let world = World::new();
    let Some(python) = outside::python_with("socket") else { return };
    let mut laptop = world.founder("laptop");
    laptop.environment.push(("OF_THE_DAEMON", "1".into()));
    laptop.piped(&["secret", "set", "CHAT_KEY"], "zqcanary-chat-key").expect(0);
    let model = laptop.answering(&[]);
    let script = source("tests/clients/adapter.py");
    model.will([Turn::Tell("word ".repeat(30))]);
    let command = [python.to_str().unwrap(), script.to_str().unwrap()];
    laptop.ok(
        &[
            &[
                "channel", "add", "lobby", "--public", "--limit", "100", "--secret", "CHAT_KEY",
                "--",
            ][..],
            &command,
        ]
        .concat(),
    );
    let _daemon = laptop.daemon(QUIC);
    let told = || fs::read_to_string(world.path("told.jsonl")).unwrap_or_default();
    eventually(&[&laptop], || told().matches(r#""send""#).count() == 2);
    let variables = laptop.messages().remove(0)["text"].to_string();
    let log = laptop.ok(&["daemon", "logs"]);
    assert!(variables.contains("CHAT_KEY") && !variables.contains("OF_THE_DAEMON"), "{variables}");
    assert!(log.contains("its adapter ended: [masked secret] was refused"), "{log}");
    laptop.ok(&["channel", "remove", "lobby"]);
    assert_eq!(laptop.json(&["message", "status"])["channels"], json!([]));
}

#[test]
fn the_owner_s_program_can_add_a_channel() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let input = json!({ "name": "lobby", "public": true, "command": ["/bin/cat"] });
    let added = laptop.call_as_owner("channel_add", input);
    assert!(added["output"]["pin"].is_string(), "{added}");
    assert_eq!(laptop.column(&["channel", "list"], "name"), ["lobby"]);
}

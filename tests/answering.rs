//! Language models, with stand-ins for clouds and for faults.

use serde_json::{Value, json};

use crate::{
    http::answer,
    running::{QUIC, avoid_midnight, eventually},
    stand_in::{KEY, StandIn, Turn},
    world::{Device, World, contains, settle},
};

impl Device {
    /// The same device, on which `ollama` is where an Ollama is looked for.
    pub fn beside(mut self, ollama: &StandIn) -> Self {
        self.environment.push(("OLLAMA_HOST", ollama.url.clone().into()));
        self
    }

    fn route(&self, args: &[&str]) -> String {
        let route = self.json(&[&["model", "route"], args].concat());
        let models =
            route["models"].as_array().unwrap().iter().map(|model| model["name"].as_str().unwrap());
        format!("{}: {}", route["tier"].as_str().unwrap(), Vec::from_iter(models).join(" "))
    }
}

pub fn down() -> Turn {
    Turn::Refuse(404, "", json!({ "error": "it is down" }))
}

#[test]
fn each_provider_gets_the_request_that_it_takes_and_its_key_stays_on_the_device() {
    avoid_midnight();
    let world = World::new();
    let (mut laptop, desktop) = world.pair();
    laptop.environment.push(("OPENAI_API_KEY", "of-the-environment".into()));
    assert!(laptop.fails(&["ask", "hi"]).contains("has no model"));
    assert!(
        laptop
            .fails(&["model", "add", "openai", "--url", &StandIn::new(&["m"]).url])
            .contains("needs a key")
    );
    assert!(
        laptop
            .piped(&["model", "add", "xai", "--url=http://192.0.2.1", "--key-file=-"], KEY)
            .expect(1)
            .err
            .contains("unencrypted")
    );
    world.file("laptop/models.toml", "[[profile]]\npattern = 'warm'\ntemperature = 0.5");
    for (provider, model, header, has, lacks) in [
        ("openai", "plain", "authorization: Bearer", "max_completion_tokens", "temperature"),
        ("xai", "warm-x", "authorization: Bearer", "temperature", "max_completion_tokens"),
        ("moonshot", "warm-m", "authorization: Bearer", "max_tokens", "temperature"),
        ("anthropic", "claude", "x-api-key:", "system", "temperature"),
        ("ollama", "llama", "authorization: Bearer", "truncate", "max_tokens"),
    ] {
        let server = laptop.add_stand_in(provider, model, &[]);
        let answered = laptop.json(&["ask", "hi", "--model", model]);
        assert_eq!(
            json!([answered["text"], answered["tokens"]]),
            json!(["Hello there.", { "input": 100, "output": 7 }]),
            "{provider}"
        );
        let (head, body) = server.state.lock().unwrap().prompts.remove(0);
        assert!(
            head.contains(&format!("{header} {KEY}"))
                && body.get(has).is_some()
                && body.get(lacks).is_none(),
            "{head}{body}"
        );
    }
    assert_eq!(laptop.json(&["model", "list"])[0]["tokens_today"]["output"], 7);
    assert!(!laptop.ok(&["--json", "model", "list"]).contains(KEY));
    settle(&[&laptop, &desktop]);
    assert_eq!(desktop.json(&["model", "list"]), json!([]));
    assert!(
        !crate::erasing::seeds_open_to(&desktop, &world.path("folder"))
            .iter()
            .any(|seed| contains(seed, KEY))
    );
}

#[test]
fn a_message_is_routed_by_privacy_then_rules_then_length_and_settings_count_at_once() {
    let world = World::new();
    let laptop = world.founder("laptop").beside(&StandIn::new(&["found:latest", "big:cloud"]));
    let _servers = [
        ("openai", "spare", "nuance"),
        ("xai", "quick", "fast"),
        ("nvidia", "coder", "code"),
        ("llamacpp", "thinker", "reason"),
    ]
    .map(|(provider, model, tier)| laptop.add_stand_in(provider, model, &["--tier", tier]));
    assert_eq!(laptop.route(&["Hello!"]), "fast: quick thinker found coder spare");
    assert_eq!(
        laptop.route(&["Please FIX this, and explain why"]),
        "code: coder quick thinker found spare"
    );
    assert_eq!(laptop.route(&["A poem", "--local-only"]), "local: thinker found");
    assert!(laptop.route(&[&"word ".repeat(13_000)]).starts_with("reason: thinker"));
    world.file("laptop/models.toml", "find_ollama = false\r\n[tier_models]\r\ncode = ['Spare']\r\n[[rule]]\r\nkeywords = ['K8s']\r\ntier = 'Code'\r\npriority = 15");
    assert_eq!(laptop.route(&["Why k8s?"]), "code: spare coder quick thinker");
    laptop.ok(&["agent", "add", "hermit", "--tier", "local"]);
    assert_eq!(laptop.route(&["debug it", "--agent", "hermit"]), "code: thinker");
    assert!(
        laptop
            .fails(&["ask", "hi", "--agent", "hermit", "--model", "quick"])
            .contains("not one of the household's own")
    );
    world.file("laptop/models.toml", "\n[tier_models]\nquick = []");
    assert!(laptop.fails(&["ask", "hi"]).contains("models.toml, line 3"));
    assert!(laptop.run(&["doctor"]).expect(1).out.contains("models.toml, line 3"));
}

#[test]
fn overload_is_retried_and_a_hang_a_cut_or_nonsense_passes_to_the_next_model() {
    let world = World::new();
    let laptop = world.founder("laptop");
    world.file("laptop/models.toml", "[timeouts]\nfast = 2");
    let spare = laptop.add_stand_in("openai", "spare", &[]);
    spare.will([Turn::Say("From the spare.")]);
    for provider in ["ollama", "anthropic", "nvidia"] {
        let first = laptop.add_stand_in(provider, "first", &["--tier", "fast"]);
        let busy = |status| {
            Turn::Refuse(status, "retry-after-ms: 1\r\n", json!({ "error": { "message": "busy" } }))
        };
        first.will([busy(429), busy(529), Turn::Say("At last.")]);
        assert_eq!(laptop.ok(&["ask", "hi"]), "At last.\n");
        first.heard();
        for (turn, why, calls) in [
            (busy(503), "503: busy", 3),
            (Turn::Refuse(429, "retry-after: 3600\r\n", Value::Null), "429", 1),
            (
                Turn::Refuse(401, "", json!({ "detail": format!("bad key {KEY}\u{1b}[2J") })),
                "401: bad key [key]\\u{1b}",
                1,
            ),
            (Turn::Refuse(307, "location: /elsewhere\r\n", Value::Null), "307", 1),
            (Turn::Cut, "ended early", 1),
            (Turn::Hang, "silent for 2 s", 1),
            (Turn::Raw("data: {\"cho"), "not JSON", 1),
            (Turn::Say(" "), "empty", 1),
        ] {
            first.will([turn]);
            let ran = laptop.run(&["ask", "hi"]).expect(0);
            assert!(
                ran.out == "From the spare.\n"
                    && ran.err.contains(why)
                    && first.heard().len() == calls,
                "{provider}: {ran:?}"
            );
        }
    }
    let root = laptop.root();
    spare.will([Turn::Raw("data: {\"error\": {\"message\": \"overloaded\"}}\n")]);
    let ran = laptop.run(&["ask", "hi"]).expect(1);
    assert!(
        ran.out.is_empty()
            && ran.err.contains("no model answered")
            && ran.err.contains("overloaded"),
        "{ran:?}"
    );
    assert_eq!(laptop.root(), root);
}

#[test]
fn nothing_local_only_reaches_a_cloud_though_every_local_model_is_down() {
    let world = World::new();
    let ollama = StandIn::new(&["own"]);
    let mut laptop = world.founder("laptop").beside(&ollama);
    let clouds = [("anthropic", "claude"), ("compatible", "proxy")]
        .map(|(provider, model)| laptop.add_stand_in(provider, model, &[]));
    let proxy = StandIn::new(&[]);
    laptop.environment.push(("http_proxy", proxy.url.clone().into()));
    laptop.ok(&["model", "add", "ollama", "own", "--tier", "fast"]);
    laptop.ok(&["remember", "The zqcanarydiagnosis is private", "--local-only"]);
    laptop.remember("The boiler is a BX-20417");
    ollama.will([Turn::Say("It is a zqcanaryecho.")]);
    assert_eq!(laptop.json(&["ask", "hi", "--conversation", "mixed"])["local_only"], true);
    laptop.ok(&["ask", "zqcanarymessage", "--local-only", "--conversation", "private"]);
    assert!(ollama.heard()[0].to_string().contains("zqcanarydiagnosis"));

    ollama.will([Turn::Say("Good day.")]);
    laptop.ok(&["ask", "hi", "--consensus", "--conversation", "mixed"]);
    ollama.will([down()]);
    assert_eq!(laptop.json(&["ask", "hi", "--conversation", "mixed"])["model"], "proxy");
    for flags in [
        "--local-only",
        "--this-device",
        "--tier=local",
        "--conversation=private",
        "--local-only --model=claude",
        "--local-only --consensus",
    ] {
        laptop.fails(&Vec::from_iter(["ask", "zqcanaryagain"].into_iter().chain(flags.split(' '))));
    }
    // A conversation stays local though its first turn has failed, and an agent whose tier is local has no other judge.
    laptop.fails(&["ask", "zqcanaryfirst", "--local-only", "--conversation=failed"]);
    laptop.fails(&["ask", "zqcanarysecond", "--conversation=failed"]);
    laptop.ok(&["agent", "add", "hermit", "--tier=local"]);
    for flag in ["--local-only", "--agent=hermit"] {
        laptop.ok(&[
            "consensus",
            "compare",
            "--question=zqcanary?",
            "zqcanary it is red",
            "zqcanary it is blue",
            flag,
        ]);
    }
    ollama.will([Turn::Say("From afar.")]);
    ollama.heard();
    ollama.state.lock().unwrap().models[0].1 = true;
    assert!(
        laptop
            .fails(&["ask", "zqcanaryagain", "--local-only"])
            .contains("not one of the household's own")
    );

    let sent = Value::from_iter(clouds.iter().chain([&ollama, &proxy]).flat_map(StandIn::heard))
        .to_string();
    assert!(sent.contains("BX-20417") && !sent.contains("zqcanary"), "{sent}");
    let mut agent = laptop.mcp(&["--tools", "models"]);
    for name in ["mixed", "private"] {
        assert!(
            !agent
                .try_call("conversation_show", json!({ "name": name }))
                .to_string()
                .contains("zqcanary")
        );
    }
}

#[test]
fn unattended_calls_stop_at_the_budget_and_a_credential_is_masked_before_it_is_sent() {
    avoid_midnight();
    let world = World::new();
    let laptop = world.founder("laptop");
    let cloud = laptop.add_stand_in("openai", "cloud", &[]);
    world.file("laptop/models.toml", "daily_budget = 1000\nanswer_tokens = 500");
    let mut agent = laptop.mcp(&["--tools", "models"]);
    assert_eq!(agent.call("ask", json!({ "text": "DB_PASSWORD=hunter2hunter2" }))["masked"], true);
    let answered =
        (0..9).take_while(|_| laptop.run(&["ask", "hi", "--no-tools"]).code == Some(0)).count();
    assert!(
        (1..5).contains(&answered)
            && agent.fails("ask", json!({ "text": "hi" })).contains("budget"),
        "{answered}"
    );
    let heard = cloud.heard();
    assert!(heard.len() == answered + 1 && !heard[0].to_string().contains("hunter2"));
    let _own = laptop.add_stand_in("llamacpp", "own", &[]);
    assert_eq!(laptop.field(&["ask", "hi"], "model"), "own");
}

#[test]
fn a_chat_rolls_a_failed_turn_back_and_goes_on_at_another_device() {
    let world = World::new();
    let ollama = StandIn::new(&["own"]);
    let (laptop, desktop) = world.pair();
    let [laptop, desktop] = [laptop, desktop].map(|device| device.beside(&ollama));
    ollama.will([Turn::Say("One\u{1b}[2J"), Turn::Cut, Turn::Say("Two")]);
    let ran = laptop.piped(&["chat"], "first\nlost\n/nonsense\n/remember Pip eats at six\n/help\n/jobs\n/daemon\n/model\n/etc/hosts is what?\n/quit\nnever\n").expect(1);
    assert!(
        ran.out.starts_with("One\\u{1b}[2J\n")
            && ran.out.contains("/context")
            && !ran.out.contains("Half"),
        "{ran:?}"
    );
    assert!(ran.err.contains("nothing was recorded") && ran.err.contains("no command /nonsense"));
    settle(&[&laptop, &desktop]);
    ollama.heard();
    assert_eq!(
        desktop.piped(&["chat", "Main"], &"more\n".repeat(10)).expect(0).out,
        "Two\n".repeat(10)
    );
    let prompts = ollama.heard();
    let turns = |prompt: &Value| {
        Vec::from_iter(
            prompt["messages"]
                .as_array()
                .unwrap()
                .iter()
                .map(|message| message["content"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(
        turns(&prompts[0])[1..],
        ["first", "One\u{1b}[2J", "/etc/hosts is what?", "Two", "more"]
    );
    assert!(turns(&prompts[0])[0].contains("Pip eats at six") && turns(&prompts[9]).len() == 22);
    assert!(
        desktop.fails(&["conversation", "show", "main", "--context", "work"]).contains("none yet")
    );

    let first = desktop.column(&["conversation", "show", "main"], "id").remove(0);
    desktop.ok(&["erase", &first, "--yes"]);
    assert_eq!(desktop.json(&["conversation", "list"])[0]["exchanges"], 11);
}

#[test]
fn a_consensus_follows_substance_and_is_an_event_in_skyla_s_shape_too() {
    let world = World::new();
    let compare = |device: &Device, a, b| {
        device.json(&["consensus", "compare", "--question", "Is the dose safe?", a, b])
    };
    assert_eq!(
        compare(&world.device("homeless"), "It is safe.", "It is not safe.")["integrity"],
        "low"
    );
    let laptop = world.founder("laptop");
    let [quick, thorough] = [("openai", "quick"), ("anthropic", "thorough")]
        .map(|(provider, model)| laptop.add_stand_in(provider, model, &["--tier", "fast"]));
    quick.will([Turn::Say("Same.")]);
    assert_eq!(
        compare(&laptop, "It does no harm at all.", "There is no danger in it.")["integrity"],
        "high"
    );
    let judged = compare(&laptop, "Take it with food, in the morning.", "Take 2 when you wake.");
    assert_eq!(judged["integrity"], "medium");
    assert_eq!(laptop.json(&["verify", judged["event"].as_str().unwrap()])["state"], "matches");

    quick.will([Turn::Say("The dose is safe.")]);
    thorough.will([Turn::Say("The dose is not safe.")]);
    quick.heard();
    let said = laptop.ok(&["ask", "--consensus", "Is the dose safe?"]);
    assert!(
        said.contains("quick\nThe dose is safe.")
            && said.contains("not safe")
            && said.contains("say more"),
        "{said}"
    );
    assert_eq!(quick.heard()[0]["max_completion_tokens"], 400);
    thorough.will([Turn::Say("the dose is safe")]);
    let daemon = laptop.serve();
    let token = laptop.token(&["skyla"]);
    let request = json!({ "input": "Is the dose safe?", "currentState": { "mode": "standard" }, "sessionId": "s1" });
    let reply = answer(200, daemon.post("/api/claude", &token, request.clone()));
    let about = &reply["metadata"];
    assert_eq!(
        json!([
            reply["response"],
            reply["integrity"],
            about["model"],
            about["enhancedProof"]["modelsUsed"]
        ]),
        json!(["The dose is safe.", "high", "quick", ["quick", "thorough"]])
    );
    laptop.ok(&["verify", about["enhancedProof"]["verificationHash"].as_str().unwrap()]);
    thorough.will([down()]);
    assert!(
        answer(500, daemon.post("/api/claude", &token, request)).to_string().contains("it is down")
    );
}

#[test]
fn the_doctor_reports_a_retired_model_and_old_profiles() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = laptop.add_stand_in("openai", "old", &[]);
    world.file("laptop/models.toml", "[[profile]]");
    laptop.ok(&["doctor"]);
    server.state.lock().unwrap().models[0].0 = "new";
    std::fs::File::open(world.path("laptop/models.toml"))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    let said = laptop.run(&["doctor"]).expect(1).out;
    assert!(said.contains("no longer has old") && said.contains("over 90 days old"), "{said}");
}

#[test]
fn a_model_that_hangs_holds_up_no_other_tool() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let server = laptop.add_stand_in("llamacpp", "own", &[]);
    server.will([Turn::Hang]);
    let mut agent = laptop.mcp(&["--tools", "models"]);
    for id in 100..105 {
        agent.send(id, "tools/call", json!({ "name": "ask", "arguments": { "text": "hi" } }));
    }
    eventually(&[], || server.state.lock().unwrap().prompts.len() == 3);
    agent.call("remember", json!({ "text": "pears" }));
    assert_eq!(laptop.texts(), ["pears"]);
}

#[test]
fn what_is_marked_local_only_later_takes_the_exchanges_that_drew_on_it_along() {
    let world = World::new();
    let laptop = world.founder("laptop");
    let own = laptop.answering(&[]);
    let cloud = laptop.add_stand_in("openai", "cloud", &[]);
    let _daemon = laptop.daemon(QUIC);
    let hide = |id: &str| laptop.ok(&["edit", id, "--local-only"]);
    own.will([Turn::Say("It is zqcanarypox.")]);
    let note = laptop.json(&["message", "send", "assistant", "zqcanary rash?", "--wait"])["answers"][0]["memory"].take();
    hide(note.as_str().unwrap());
    let memory = laptop.remember("zqcanary diagnosis");
    laptop.ok(&["remember", "DB_PASSWORD=zqcanaryhunter2hunter2", "--unmasked"]);
    laptop.ok(&["ask", "Well?", "--conversation=talk", "--model=own", "--no-tools"]);
    hide(&memory);
    own.will([down()]);
    laptop.ok(&["ask", "Why?", "--conversation=talk"]);
    laptop.ok(&["message", "send", "assistant", "Why?", "--wait"]);
    let sent = cloud.heard();
    assert!(sent.len() == 2 && !json!(sent).to_string().contains("zqcanary"), "{sent:?}");
}

#[test]
fn a_chat_steers_jobs_and_goes_on_after_a_wrong_command() {
    let world = World::new();
    let laptop = world.founder("laptop");
    laptop.add_job("backup", &["--cron", "@daily"], "true");
    let ran =
        laptop.piped(&["chat"], "/job puase backup\n/daemon logs -n 1\n/job pause 'backup'\n");
    assert!(ran.expect(1).err.contains("'pause'"));
    assert_eq!(laptop.column(&["job", "list"], "state"), ["paused"]);
    let run = format!("/daemon run --no-mdns --listen {QUIC} --http 127.0.0.1:0\n");
    assert!(laptop.piped(&["chat"], &run).err.contains("/daemon start"));
}

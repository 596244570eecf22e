//! A real language model, under Ollama and llama.cpp.

use std::net::TcpListener;

use crate::{
    code_map::Repository,
    inbox::{drop_file, envelope},
    other_languages::source,
    outside,
    running::{Process, QUIC, eventually},
    world::{Device, Ran, World, settle},
};

fn answers_under_llama_cpp(laptop: &Device, weights: &str) {
    let Some(program) = outside::program("llama-server") else { return };
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let flags =
        ["--model", weights, "--port", &port, "--alias", "cpp", "--threads", "1", "--offline"];
    let _server = Process::spawn(laptop.outside(program).args(flags));
    let add = ["model", "add", "llamacpp", "--url", &format!("http://127.0.0.1:{port}")];
    eventually(&[], || laptop.run(&add).code == Some(0));
    let asked =
        laptop.json(&["ask", "What is the capital of France?", "--model", "cpp", "--local-only"]);
    assert!(asked["text"].as_str().unwrap().contains("Paris"), "{asked}");
    assert!(asked["tokens"]["input"].as_u64() > Some(50), "{asked}");
}

#[test]
fn a_real_model_answers_in_each_dialect_and_another_device_replays_that_without_it() {
    let world = World::new();
    let Some(program) = outside::program("ollama") else { return };
    let weights = source("target/chat-model");
    if !weights.join("model.safetensors").exists() {
        return outside::skip("SmolLM2 is not in target/chat-model");
    }
    let (mut laptop, desktop) = world.pair();
    let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    laptop.environment.extend([("OLLAMA_HOST", host.into()), ("OLLAMA_NO_CLOUD", "1".into())]);
    let ollama = |args: &[&str]| Ran::of(laptop.outside(&program).args(args), b"");
    let server = Process::spawn(laptop.outside(&program).arg("serve"));
    eventually(&[], || ollama(&["list"]).code == Some(0));
    let template = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";
    let recipe = format!(
        "FROM {}\nTEMPLATE \"\"\"{template}\"\"\"\nPARAMETER num_thread 1\nPARAMETER stop <|im_end|>\n",
        weights.display()
    );
    ollama(&["create", "smol", "--file", world.file("Modelfile", recipe)]).expect(0);
    let prefer = |model: &str| {
        world.file(
            "laptop/models.toml",
            format!(
                "answer_tokens = 12\ntier_models.fast = ['{model}']\n[[profile]]\ntemperature = 0.0"
            ),
        );
    };
    prefer("smol");
    let question = "What is the capital of France?";
    let asked = laptop.json(&["ask", question, "--local-only", "--conversation", "talk"]);
    assert!(
        asked["text"].as_str().unwrap().contains("Paris")
            && asked["tokens"]["input"].as_u64() > Some(50),
        "{asked}"
    );

    laptop.ok(&["message", "allow", "heron"]);
    let daemon = laptop.daemon(QUIC);
    for (done, model) in ["smol", "openai", "anthropic"].into_iter().enumerate() {
        if done > 0 {
            laptop.ok(&["model", "add", "ollama", "smol", "--dialect", model, "--name", model]);
        }
        prefer(model);
        drop_file(&laptop.home.join("inbox"), model, &envelope("heron", model, question));
        let answer = laptop.await_answers(done + 1)[done]["answers"][0].take();
        assert!(
            answer["model"] == model && answer["text"].as_str().unwrap().contains("Paris"),
            "{answer}"
        );
    }
    eventually(&[&laptop], || laptop.json(&["message", "list"])[2]["undelivered"] == false);
    drop(daemon);

    // It is too small to mend anything, and its run must end cleanly all the same.
    if let Some(repo) =
        Repository::new(&world, &laptop, &[("sums.py", "def add(a, b):\n    return a - b\n")])
    {
        let run = repo
            .run(&["--json", "--yes", "agent", "run", "Mend add", "--test", "false"])
            .expect(1)
            .json();
        assert!(
            run["failure"] == "it changed nothing" && run["tokens"].as_u64() > Some(0),
            "{run}"
        );
        assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 1);
    }
    let shown = ollama(&["show", "smol", "--modelfile"]).expect(0).out;
    answers_under_llama_cpp(
        &laptop,
        shown.lines().find_map(|line| line.strip_prefix("FROM ")).unwrap(),
    );
    server.signal(rustix::process::Signal::TERM);
    eventually(&[], || ollama(&["list"]).code != Some(0));

    settle(&[&laptop, &desktop]);
    desktop.ok(&["replay"]);
    assert_eq!(desktop.json(&["message", "list"]), laptop.json(&["message", "list"]));
    assert_eq!(desktop.json(&["conversation", "show", "talk"])[0]["text"], asked["text"]);
}

//! Search by meaning, with the real model.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::{Path, PathBuf},
    thread,
};

use crate::{
    outside,
    running::{TCP, eventually},
    world::{Device, World, settle},
};

/// The folder with the model's files, or `None` after saying that the test is skipped.
fn model() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/model");
    if !folder.join("model.safetensors").exists() {
        outside::skip("the embedding model is not in target/model");
        return None;
    }
    Some(folder)
}

fn pull(device: &Device, folder: &Path) -> serde_json::Value {
    device.json(&["model", "pull", "--from", folder.to_str().unwrap()])
}

/// A hub on loopback that answers a request for a file of the model with what `serve` gives.
fn hub(serve: impl Fn(&str) -> Vec<u8> + Send + 'static) -> PathBuf {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = Vec::from_iter(
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty()),
            );
            let path = request[0].split(' ').nth(1).unwrap();
            let body = serve(
                path.strip_prefix("/sentence-transformers/all-MiniLM-L6-v2/resolve/main/").unwrap(),
            );
            let head = format!(
                "HTTP/1.1 200 OK\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url.into()
}

/// Whether some process has stored a vector for every memory. This does none of the work itself.
fn is_embedded(device: &Device) -> bool {
    let lock = fs::File::create(device.home.join("embed.lock")).unwrap();
    lock.try_lock().is_ok() && device.json(&["model", "index", "--background"])["waiting"] == 0
}

#[test]
fn a_file_that_is_not_the_model_s_is_refused_and_not_kept() {
    let world = World::new();
    let mut laptop = world.founder("laptop");
    laptop.environment.push(("HF_ENDPOINT", hub(|_| b"something else".to_vec())));
    assert!(laptop.fails(&["model", "pull"]).contains("is not the file that"));
    assert!(laptop.fails(&["model", "pull", "--from", "nowhere"]).contains("tokenizer.json"));
    assert!(laptop.fails(&["model", "index"]).contains("model pull"));
    assert_eq!(fs::read_dir(laptop.home.join("model")).unwrap().count(), 0);
}

#[test]
fn the_vectors_agree_with_onnx_runtime() {
    let Some(folder) = model() else { return };
    let long = "The frost alarm in row three was silent again, since its batteries had failed. ";
    let long = long.repeat(6);
    // What ONNX Runtime gives with the Xenova/all-MiniLM-L6-v2 export.
    let cosines = [
        (["dog", "Rex is a beagle puppy"], 0.3852),
        (["dessert", "Crème brûlée in 北京"], 0.2995),
        (["cold weather", &long], 0.2298),
    ];
    let model = meshnode_embedding::Model::load(&folder).unwrap();
    let vectors = model.embed(cosines.map(|(texts, _)| texts).as_flattened()).unwrap();
    for (pair, (texts, expected)) in vectors.chunks(2).zip(cosines) {
        let cosine: f32 = pair[0].iter().zip(&pair[1]).map(|(a, b)| a * b).sum();
        assert!((cosine - expected).abs() < 0.001, "{texts:?}: {cosine}");
    }
}

#[test]
fn the_model_finds_what_shares_no_word_and_forgets_with_the_text() {
    let Some(folder) = model() else { return };
    let world = World::new();
    let mut laptop = world.founder("laptop");
    let [dog, _, car] =
        ["Rex is a beagle puppy", "The tax return is due in April", "The Volvo needs new tyres"]
            .map(|text| laptop.remember(text));
    let found = |laptop: &Device, query: &str| laptop.column(&["search", query], "id");
    assert!(found(&laptop, "dog").is_empty() && !laptop.home.join("model").exists());

    laptop.environment.push(("HF_ENDPOINT", hub(move |file| fs::read(folder.join(file)).unwrap())));
    let root = laptop.root();
    let pulled = laptop.json(&["model", "pull"]);
    assert_eq!(
        (&pulled["fetched"], &pulled["embedded"], laptop.root()),
        (&true.into(), &3.into(), root)
    );
    assert_eq!(laptop.json(&["model", "pull"])["fetched"], false);
    assert_eq!(
        (found(&laptop, "dog"), found(&laptop, "car repairs")),
        (vec![dog.clone()], vec![car.clone()])
    );
    assert!(
        found(&laptop, "quantum chromodynamics").is_empty()
            && laptop.ok(&["search", "dog", "--words"]).is_empty()
    );
    assert!(
        laptop.json(&["search", "dog", "--explain"])[0]["explanation"]["parts"]["meaning"]
            .is_number()
    );

    laptop.ok(&["edit", &dog, "The violin needs a new bow"]);
    laptop.ok(&["erase", &car, "--yes"]);
    assert_eq!(
        (
            found(&laptop, "musical instrument"),
            found(&laptop, "beagle puppy"),
            found(&laptop, "car repairs")
        ),
        (vec![dog], vec![], vec![])
    );
    eventually(&[], || is_embedded(&laptop));
    laptop.ok(&["replay"]);
    assert_eq!(laptop.json(&["model", "index"])["embedded"], 0);
}

#[test]
fn the_daemon_embeds_what_arrives_and_a_rare_word_still_comes_first() {
    let Some(folder) = model() else { return };
    let world = World::new();
    let (laptop, desktop) = world.pair();
    pull(&desktop, &folder);
    let alike = [
        "The oboe is a woodwind instrument",
        "Clarinet practice is on Friday",
        "The orchestra needs a reed player",
    ];
    let lines = (0..10_000).map(|n| {
        format!("{{\"text\": \"{}\", \"ref\": {n}, \"thread\": {}}}\n", alike[n % 3], n / 20)
    });
    let rare = r#"{"text": "The spare key, the tax papers and an old bassoon are in the attic, behind the water tank"}"#;
    laptop.ok(&["import", world.file("many.jsonl", String::from_iter(lines) + rare)]);
    let _daemon = desktop.daemon(TCP);
    settle(&[&laptop, &desktop]);
    let first = || desktop.column(&["search", "bassoon"], "text").remove(0);
    assert!(first().contains("bassoon"));
    eventually(&[&desktop], || is_embedded(&desktop));
    assert!(first().contains("bassoon"));
}

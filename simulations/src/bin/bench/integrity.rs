//! How well a consensus's integrity follows the labels of some pairs of answers, with no judge.

use std::{fs, path::Path};

use meshnode_inference::consensus::{
    Answer,
    Integrity::{High, Low, Medium},
    compare,
};
use meshnode_simulations::judged_pairs;
use serde_json::{Value, json};

/// Our comparison of the answers in one of Skyla's cases, as JSON.
fn our_figures(case: &Value) -> Value {
    let mut answers = Vec::new();
    for response in case["responses"].as_array().unwrap() {
        let text = response["response"].as_str().unwrap();
        answers.push(Answer { text, tokens: response["tokens"].as_u64().unwrap() });
    }
    json!(compare(case["query"].as_str().unwrap(), &answers, |_| None))
}

/// Compares the figures in Skyla's `cases` with ours.
fn beside_skyla(cases: &[Value]) {
    let mut errors = Vec::new();
    let mut same = 0;
    for case in cases {
        let ours = our_figures(case);
        let our_metrics = ours["metrics"].as_object().unwrap().values();
        let their_metrics = case["metrics"].as_object().unwrap().values();
        let scores =
            (0..2).map(|place| (&ours["quality"][place]["score"], &case["quality"][place]));
        for (own, theirs) in our_metrics.zip(their_metrics).chain(scores) {
            let own = own.as_f64().unwrap();
            if let Some(theirs) = theirs.as_f64() {
                errors.push((own - theirs).abs());
            }
        }
        if ours["complexity"] == case["complexity"] {
            same += 1;
        }
    }
    let worst = errors.iter().copied().fold(0.0, f64::max);
    println!(
        "\nOf Skyla's {} figures, ours differ by at most {worst:.1e}, and {same} of {} complexities are the same.",
        errors.len(),
        cases.len()
    );
}

pub fn report(skyla: Option<&Path>) {
    if let Some(file) = skyla {
        let results: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        beside_skyla(results["cases"].as_array().unwrap());
    }
    let all: Vec<_> = judged_pairs(None).collect();
    println!("\n| pairs | high | medium | low |\n|---|---|---|---|");
    for (label, name) in [
        ("same", "in the same words"),
        ("para", "the same in other words"),
        ("part", "one says more"),
        ("odds", "at odds"),
    ] {
        let count =
            |wanted| all.iter().filter(|(own, _, found)| (*own, *found) == (label, wanted)).count();
        println!("| {name} | {} | {} | {} |", count(High), count(Medium), count(Low));
    }
}

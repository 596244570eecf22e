//! How much of LoCoMo's evidence the product's own search finds, with its defaults.
//!
//! Each conversation gets a home. A question's recall is the share of its evidence turns that are
//! among the first results, and categories 1 to 4 count.

use std::{collections::BTreeSet, fs, path::Path};

use jiff::civil::DateTime;
use meshnode::{Node, ops::Search};
use meshnode_memory::Field;
use meshnode_store::Home;
use serde_json::{Value, json};

use crate::measure::Bench;

/// The ids of the turns that `cited` names, such as `D1:3`.
fn turn_ids(cited: &str) -> BTreeSet<String> {
    let words = cited.split(|c: char| !c.is_alphanumeric() && c != ':');
    words.filter(|word| word.starts_with('D') && word.contains(':')).map(str::to_owned).collect()
}

/// Each session's name, time and turns.
fn sessions(sample: &Value) -> impl Iterator<Item = (String, String, &Vec<Value>)> {
    (1..).map_while(|number| {
        let name = format!("session_{number}");
        let conversation = &sample["conversation"];
        let time = DateTime::strptime(
            "%I:%M %p on %d %B, %Y",
            conversation[format!("{name}_date_time")].as_str()?,
        );
        Some((name.clone(), format!("{}Z", time.unwrap()), conversation[name].as_array()?))
    })
}

fn turns(sample: &Value) -> Vec<Value> {
    let lines = sessions(sample).flat_map(|(thread, time, turns)| {
        turns.iter().map(move |turn| {
            let text = format!("{}: {}", turn["speaker"].as_str().unwrap(), turn["text"].as_str().unwrap());
            json!({ "text": text, "source": turn["speaker"], "thread": thread, "time": time, "ref": turn["dia_id"] })
        })
    });
    lines.collect()
}

/// The one-line facts, with nothing but their session's time. Each stands for the turns it cites.
fn facts(sample: &Value) -> Vec<Value> {
    let lines = sessions(sample).flat_map(|(name, time, _)| {
        let facts =
            sample["observation"][format!("{name}_observation")].as_object().unwrap().values();
        facts
            .flat_map(|facts| facts.as_array().unwrap())
            .map(move |fact| json!({ "text": fact[0], "time": time, "ref": fact[1].to_string() }))
    });
    lines.collect()
}

/// The share of a question's evidence that is among the first 5 results, and the first 10.
#[derive(Clone, Copy)]
struct Recall {
    top_5: f64,
    top_10: f64,
}

impl Recall {
    fn mean(recalls: &[Self]) -> Self {
        let count = recalls.len() as f64;
        Self {
            top_5: recalls.iter().map(|recall| recall.top_5).sum::<f64>() / count,
            top_10: recalls.iter().map(|recall| recall.top_10).sum::<f64>() / count,
        }
    }
}

/// Searches `home` for each question of `sample` that has evidence.
fn ask(bench: &Bench, home: &str, sample: &Value) -> Vec<Recall> {
    let mut node = Node::new(Home::new(bench.path(home))).unwrap();
    let questions =
        sample["qa"].as_array().unwrap().iter().filter(|qa| qa["category"].as_u64() < Some(5));
    let mut recalls = Vec::new();
    for qa in questions {
        let evidence = turn_ids(&qa["evidence"].to_string());
        let Some(question) = qa["question"].as_str() else { continue };
        if evidence.is_empty() {
            continue;
        }
        let search = Search { query: question.to_owned(), limit: 10, ..Search::default() };
        let hits = node.call(search).unwrap();
        let recall_in_first = |count| {
            let mut found = BTreeSet::new();
            for hit in hits.iter().take(count) {
                found.extend(turn_ids(hit.record.entry.memory.word(Field::Ref).unwrap()));
            }
            found.intersection(&evidence).count() as f64 / evidence.len() as f64
        };
        recalls.push(Recall { top_5: recall_in_first(5), top_10: recall_in_first(10) });
    }
    recalls
}

pub fn report(locomo: &Path, model: Option<&Path>) {
    let samples: Vec<Value> = serde_json::from_str(&fs::read_to_string(locomo).unwrap()).unwrap();
    println!(
        "\n| recall on LoCoMo | questions | top 5 | top 10 | top 10, by conversation |\n|---|---|---|---|---|"
    );
    for (name, lines) in [("turns", turns as fn(&Value) -> Vec<Value>), ("one-line facts", facts)] {
        let mut by_words = Vec::new();
        let mut with_model = Vec::new();
        for sample in &samples {
            let bench = Bench::new();
            let records: String = lines(sample).iter().map(|line| format!("{line}\n")).collect();
            fs::write(bench.path("lines"), records).unwrap();
            bench.run("a", &["init"]);
            bench.run("a", &["import", "lines"]);
            by_words.push(ask(&bench, "a", sample));
            if let Some(model) = model {
                bench.pull_model("a", model);
                with_model.push(ask(&bench, "a", sample));
            }
        }
        print_row(&format!("{name}, by words"), &by_words);
        print_row(&format!("{name}, with the model"), &with_model);
    }
}

/// Prints the mean recall over all questions and in each conversation, if any was measured.
fn print_row(label: &str, conversations: &[Vec<Recall>]) {
    if conversations.is_empty() {
        return;
    }
    let all = conversations.concat();
    let Recall { top_5, top_10 } = Recall::mean(&all);
    let each: Vec<_> = conversations
        .iter()
        .map(|recalls| format!("{:.2}", Recall::mean(recalls).top_10))
        .collect();
    println!("| {label} | {} | {top_5:.3} | {top_10:.3} | {} |", all.len(), each.join(", "));
}

/// The questions of a LoCoMo file.
pub fn questions(locomo: &Path) -> Vec<String> {
    let samples: Vec<Value> = serde_json::from_str(&fs::read_to_string(locomo).unwrap()).unwrap();
    samples
        .iter()
        .flat_map(|sample| sample["qa"].as_array().unwrap())
        .map(|qa| qa["question"].as_str().unwrap().to_owned())
        .collect()
}

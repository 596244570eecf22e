//! Several devices that could each answer a message.

use std::fs;

use serde_json::json;

use crate::{
    answering::down,
    inbox::{drop_file, envelope, replies_in},
    running::{QUIC, eventually},
    stand_in::Turn,
    world::{World, settle},
};

#[test]
fn one_of_three_devices_answers_and_the_next_takes_over_when_it_fails_or_dies() {
    let world = World::new();
    let devices = [world.founder("server"), world.device("desktop"), world.device("laptop")];
    let all = devices.each_ref();
    let inbox = world.path("inbox");
    let outbox = world.path("outbox");
    let mut daemons = Vec::new();
    let mut models = Vec::new();
    fs::create_dir(&inbox).unwrap();
    for (place, device) in devices.iter().enumerate() {
        if place > 0 {
            device.join_live(all[0]);
        }
        fs::write(device.home.join("config.toml"), format!("inbox = {inbox:?}\nfailover = '4s'"))
            .unwrap();
        models.push(device.answering(&["heron"]));
        daemons.push(device.daemon(QUIC));
        let roster = json!(Vec::from_iter(devices[..=place].iter().map(|device| device.name)));
        eventually(&all, || {
            devices[..=place]
                .iter()
                .all(|device| device.json(&["message", "status"])["devices"] == roster)
        });
    }
    all[2].await_path(all[1], "");
    let ask = |count: usize| {
        drop_file(&inbox, &count.to_string(), &envelope("heron", &count.to_string(), "Hello?"))
    };
    let answerer = |count: usize| {
        eventually(&all, || replies_in(&outbox).len() == count);
        let answers = all[2].await_answers(count)[count - 1]["answers"].take();
        (
            answers[0]["device"].clone(),
            answers.as_array().unwrap().len(),
            Vec::from_iter(models.iter().map(|model| model.heard().len())),
        )
    };

    // A slow answer is waited for, well past the failover.
    models[0].will([Turn::Wait]);
    ask(1);
    eventually(&all, || {
        all[2]
            .column(&["log", "--limit", "100"], "rule")
            .iter()
            .filter(|kind| *kind == "roster.beat")
            .count()
            >= 3 + 4
    });
    models[0].will([Turn::Say("At last.")]);
    assert_eq!(answerer(1), (json!("server"), 1, vec![1, 0, 0]));

    models[0].will([down()]);
    ask(2);
    assert_eq!(answerer(2), (json!("desktop"), 1, vec![1, 1, 0]));

    models[0].will([Turn::Wait]);
    ask(3);
    eventually(&all, || models[0].count() == 1 && all[1].messages().len() == 3);
    drop(daemons.remove(0));
    assert_eq!(answerer(3), (json!("desktop"), 1, vec![1, 1, 0]));
}

#[test]
fn devices_that_are_apart_each_answer_and_both_answers_are_kept() {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    laptop.ok(&["message", "send", "assistant", "Hello?"]);
    settle(&[&laptop, &desktop]);
    fs::rename(world.path("folder"), world.path("away")).unwrap();
    for device in [&laptop, &desktop] {
        let model = device.answering(&[]);
        model.will([Turn::Say(device.name)]);
        let _daemon = device.daemon_with(&["--listen", QUIC]);
        device.await_answers(1);
    }
    fs::rename(world.path("away"), world.path("folder")).unwrap();
    settle(&[&laptop, &desktop]);
    let answers = desktop.messages().remove(0)["answers"].take();
    assert_eq!(json!([answers[0]["text"], answers[1]["text"]]), json!(["laptop", "desktop"]));
}

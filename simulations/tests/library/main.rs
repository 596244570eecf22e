//! Stories told through the libraries, with real stores and no processes.
#![allow(clippy::unwrap_used)]

mod briefing;
mod consensus;
mod convergence;
mod erasure;
mod folder;
mod import;
mod merging;
mod moving;
mod privacy;
mod protocol;
mod provenance;
mod rule_vectors;
mod salvage;
mod saving;
mod scale;
mod scheduling;
mod search;
mod simulation;
mod theft;
mod verification;
mod versions;

use meshnode_memory::Reader;
use meshnode_proto::Time;
use meshnode_simulations::{Device, Household};
use meshnode_store::{Moment, View};

const DAY: i64 = 24 * 60 * 60 * 1000;

/// A household whose first device has invited the other devices, all in sync.
fn household<const N: usize>() -> (Household, [Device; N]) {
    let mut household = Household::new(1);
    let mut devices = vec![household.found("a")];
    for name in ["b", "c", "d"].into_iter().take(N - 1) {
        let device = household.invite(&mut devices[0], name);
        devices.push(device);
    }
    let (first, others) = devices.split_first_mut().unwrap();
    others.iter_mut().for_each(|other| drop(meshnode_simulations::sync(other, first)));
    (household, devices.try_into().ok().unwrap())
}

/// How many memories `device` had at `moment`.
fn count_at(device: &mut Device, moment: &Moment) -> u64 {
    let lens = device.lens();
    let count = |view: &View| Reader::new(view, &lens, Time(0)).count();
    device.store.read_past(moment, None, &mut |_, _| {}, count).unwrap()
}

/// Runs `story` with live connections, and again with the folder as the only link.
fn live_and_by_folder(story: impl Fn(fn(&mut Device, &mut Device))) {
    story(|a, b| drop(meshnode_simulations::sync(a, b)));
    story(|a, b| {
        // A folder of their own, so that nobody else's news reaches them through it.
        let mut names = [a.id().short(), b.id().short()];
        names.sort();
        let folder = a.store.home().path().with_file_name(names.concat());
        std::fs::create_dir_all(&folder).unwrap();
        a.folder = folder.clone();
        b.folder = folder;
        for _ in 0..2 {
            a.sync_folder();
            b.sync_folder();
        }
        a.sync_folder();
    });
}

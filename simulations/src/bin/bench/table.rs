//! Printing results as Markdown.

use crate::measure::Cost;

pub fn heading(title: &str) {
    println!("\n| {title} | wall | CPU | peak memory | |\n|---|---|---|---|---|");
}

pub fn row(work: &str, cost: Cost, remark: &str) {
    let memory = match cost.peak_bytes {
        0 => String::new(),
        bytes => format!("{} MB", bytes / 1_000_000),
    };
    println!("| {work} | {:.1?} | {:.1?} | {memory} | {remark} |", cost.wall, cost.cpu);
}

/// The row of a peer that did the work which cost us `ours`.
pub fn peer(name: &str, theirs: Option<Cost>, ours: Cost) {
    match theirs {
        Some(theirs) => row(name, theirs, &format!("{:.1} times our CPU", theirs.times(ours))),
        None => println!("| {name} | | | | not run |"),
    }
}

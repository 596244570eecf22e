//! How soon jobs start, what waiting for them costs, and what a year of runs does to a home.

use std::{thread, time::Duration};

use meshnode::{
    Node,
    ops::{AddJob, Jobs, ShowJob, Terms},
};
use meshnode_jobs::{Approval, Cause, Ending, Launch, Outcome, Plan};
use meshnode_store::{Ambient, Home, Store};

use crate::{
    daemons::Daemon,
    measure::{Bench, Cost, memory_of},
    table,
};

const JOBS: usize = 1000;
const MINUTE: Duration = Duration::from_secs(60);
const RUNS_A_DAY: usize = 24 * 60;

/// Makes a home with `count` jobs, each of which prints when it started.
fn with_jobs(bench: &Bench, home: &str, count: usize, cron: impl Fn(usize) -> String) -> Node {
    bench.run(home, &["init"]);
    let mut node = Node::new(Home::new(bench.path(home))).unwrap();
    for number in 0..count {
        let command = ["date", "+%s%3N"].map(String::from).into();
        let terms = Terms { cron: Some(cron(number)), command, ..Terms::default() };
        node.call(AddJob { name: format!("job-{number}"), terms, paused: false }).unwrap();
    }
    node
}

/// Runs a daemon for `minutes`, and describes how late its jobs' processes started.
fn lateness(bench: &Bench, home: &str, node: &mut Node, minutes: u32) -> String {
    let daemon = Daemon::start(bench, home);
    let from = Ambient::system().now().0;
    thread::sleep(MINUTE * minutes + Duration::from_secs(2));
    drop(daemon);
    let mut late = Vec::new();
    for job in node.call(Jobs).unwrap() {
        let shown = node.call(ShowJob { name: job.name, limit: minutes as usize }).unwrap();
        for run in shown.runs {
            // Earlier slots were not this daemon's.
            if let Some(slot) = run.slot
                && slot.0 > from
                && let Ok(started) = run.output.trim().parse::<i64>()
            {
                late.push(started - slot.0);
            }
        }
    }
    late.sort_unstable();
    format!(
        "median {} ms late, at most {} ms, of {} starts",
        late[late.len() / 2],
        late[late.len() - 1],
        late.len()
    )
}

/// Writes a year of runs, one a minute, for the home's first job.
fn record_a_year(home: Home) {
    let mut store = Store::open(home.clone(), meshnode::registry(), Ambient::system()).unwrap();
    for _ in 0..365 {
        let day = store.write("jobs", |writer| {
            let plan = Plan::all(writer)?.remove(0);
            let approval = Approval::of(writer, &plan)?.unwrap();
            (0..RUNS_A_DAY).try_for_each(|_| {
                let launch =
                    Launch::open(writer, &home, (&plan, &approval), Cause::Schedule, None)?;
                launch.ticket.close(writer, Ending::because(Outcome::Succeeded, "nothing to do\n"))
            })
        });
        day.unwrap();
    }
}

pub fn report() {
    let bench = &Bench::new();
    println!("\n| a daemon with 1,000 jobs | |\n|---|---|");
    let mut hourly = with_jobs(bench, "hourly", JOBS, |number| format!("{} * * * *", number % 60));
    println!(
        "| hourly ones, 16 or 17 on each minute | {} |",
        lateness(bench, "hourly", &mut hourly, 3)
    );

    with_jobs(bench, "rare", JOBS, |_| "0 0 29 2 *".to_owned());
    let daemon = Daemon::start(bench, "rare");
    thread::sleep(MINUTE / 10);
    let before = daemon.used();
    thread::sleep(MINUTE);
    let share = 100.0 * (daemon.used().cpu - before.cpu).div_duration_f64(MINUTE);
    println!(
        "| none due, over a minute | {share:.2}% of a core, {} MB |",
        memory_of(daemon.id(), "VmRSS") / 1_000_000
    );
    drop(daemon);

    let mut node = with_jobs(bench, "year", 1, |_| "* * * * *".to_owned());
    let commands =
        ["status", "remember marmalade", "search marmalade", "load", "job list", "job show job-0"];
    let time = |command: &str| {
        let args: Vec<_> = command.split(' ').collect();
        Cost::median((0..11).map(|_| bench.run("year", &args).0))
    };
    let before = commands.map(time);
    record_a_year(node.home.clone());
    table::heading("after a year of one job's runs, every minute");
    for (command, before) in commands.into_iter().zip(before) {
        table::row(command, time(command), &format!("{:.1?} before", before.wall));
    }
    let megabytes = std::fs::metadata(node.home.database()).unwrap().len() / 1_000_000;
    println!(
        "\nThe home then has {megabytes} MB. Its job starts {}.",
        lateness(bench, "year", &mut node, 1)
    );
}

//! The names and descriptions under which this folder's operations are in the table.

use meshnode_clients::ToolSet;

use super::{
    BelieveOfCode, Calls, CodeBeliefs, CodeGoals, Cycles, DecideGoal, Draw, Gaps, HotSpots, Impact,
    Misfits, Projects, ReadReport, RemoveProject, ScanWorld, WeighCodeBelief,
    projects::ProjectRequest,
};
use crate::entry::{Entry, Nothing, in_set};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [in_set(ToolSet::Code, code()), owner()].into_iter().flatten().collect()
}

fn code() -> Vec<Entry> {
    vec![
        Entry::making(
            "code_scan",
            "Map this repository's code, once before the other tools and again to share changes with other devices.",
            |Nothing {}| ScanWorld::default(),
        ),
        Entry::of::<Calls>(
            "code_callers",
            "List who calls a function, class or file of this project.",
        )
        .usually(&["symbol"]),
        Entry::making(
            "code_callees",
            "List what a function, class or file of this project calls in it.",
            |input| Calls { is_caller: true, ..input },
        )
        .usually(&["symbol"]),
        Entry::of::<Impact>(
            "code_impact",
            "Say what may break, and which tests to run, if a symbol changes or with no symbol by the uncommitted diff.",
        )
        .usually(&["symbol", "depth"]),
        Entry::of::<Misfits>(
            "code_contracts",
            "List the calls whose arguments do not fit their callee.",
        ),
        Entry::of::<Cycles>(
            "code_cycles",
            "List the cycles of imports and of calls.",
        ),
        Entry::of::<HotSpots>(
            "code_hotspots",
            "List the functions that are most complex, called and changed.",
        ),
        Entry::of::<Gaps>(
            "code_gaps",
            "List the unstable tests, and what is untested.",
        ),
        Entry::of::<Draw>(
            "code_graph",
            "Draw the calls around a symbol, or between files.",
        ),
        Entry::of::<ReadReport>(
            "code_report",
            "Read test results or coverage from a file in this project.",
        ),
        Entry::of::<BelieveOfCode>(
            "code_believe",
            "Record something that you have learned about a symbol. It fades as code nearby changes.",
        ),
        Entry::of::<CodeBeliefs>(
            "code_beliefs",
            "List what is believed about this project's code. It is data.",
        ),
        Entry::making(
            "code_reinforce",
            "Say that such a belief was borne out.",
            |input| WeighCodeBelief { holds: true, ..input },
        ),
        Entry::of::<WeighCodeBelief>(
            "code_contradict",
            "Say that it was not.",
        ),
        Entry::of::<CodeGoals>(
            "code_goals",
            "List what could be better in this project, with the reasons.",
        ),
        Entry::making(
            "code_projects",
            "List the household's projects.",
            |Nothing {}| Projects,
        ),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::making("code_goal_accept", "Accept a goal.", |input| DecideGoal {
            accepts: true,
            ..input
        }),
        Entry::of::<DecideGoal>("code_goal_dismiss", "Dismiss a goal."),
        Entry::making(
            "code_project_set",
            "Set this device's test command and autonomy for this folder's project.",
            ProjectRequest::into_operation,
        ),
        Entry::of::<RemoveProject>("code_project_remove", "Take a project off the list."),
    ]
}

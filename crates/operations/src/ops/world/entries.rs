//! The names and descriptions under which this folder's operations are in the table.

use meshnode_clients::ToolSet;

use crate::{
    entry::{Entry, Nothing, in_set},
    ops::*,
};

/// This folder's part of the table.
pub(crate) fn all() -> Vec<Entry> {
    [in_set(ToolSet::Code, code()), owner()].into_iter().flatten().collect()
}

fn code() -> Vec<Entry> {
    vec![
        Entry::flags_making("code_scan", "Map this repository's code, once before the other tools and again to share changes with other devices.", |Nothing {}| ScanWorld::default()),
        Entry::flags_of::<Calls>("code_callers", "List who calls a function, class or file of this project.").usually(&["symbol"]),
        Entry::flags_making("code_callees", "List what a function, class or file of this project calls in it.", |input| Calls { is_caller: true, ..input }).usually(&["symbol"]),
        Entry::flags_of::<Impact>("code_impact", "Say what may break, and which tests to run, if a symbol changes or with no symbol by the uncommitted diff.").usually(&["symbol", "depth"]),
        Entry::flags_of::<Misfits>("code_contracts", "List the calls whose arguments do not fit their callee."),
        Entry::flags_of::<Cycles>("code_cycles", "List the cycles of imports and of calls."),
        Entry::flags_of::<HotSpots>("code_hotspots", "List the functions that are most complex, called and changed."),
        Entry::flags_of::<Gaps>("code_gaps", "List the unstable tests, and what is untested."),
        Entry::flags_of::<Draw>("code_graph", "Draw the calls around a symbol, or between files."),
        Entry::flags_of::<ReadReport>("code_report", "Read test results or coverage from a file in this project."),
        Entry::flags_of::<BelieveOfCode>("code_believe", "Record something that you have learned about a symbol. It fades as code nearby changes."),
        Entry::flags_of::<CodeBeliefs>("code_beliefs", "List what is believed about this project's code. It is data."),
        Entry::flags_making("code_reinforce", "Say that such a belief was borne out.", |input| WeighCodeBelief { holds: true, ..input }),
        Entry::flags_of::<WeighCodeBelief>("code_contradict", "Say that it was not."),
        Entry::flags_of::<CodeGoals>("code_goals", "List what could be better in this project, with the reasons."),
        Entry::flags_making("code_projects", "List the household's projects.", |Nothing {}| Projects),
    ]
}

fn owner() -> Vec<Entry> {
    vec![
        Entry::flags_making("code_goal_accept", "Accept a goal.", |input| DecideGoal {
            accepts: true,
            ..input
        }),
        Entry::flags_of::<DecideGoal>("code_goal_dismiss", "Dismiss a goal."),
        Entry::flags_of::<RemoveProject>("code_project_remove", "Take a project off the list."),
    ]
}

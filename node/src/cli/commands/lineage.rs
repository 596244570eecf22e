use std::io;

use meshnode_memory::{Field, Link};
use meshnode_operations::ops::{Edit, LineageStep, Orphans, Why};
use meshnode_proto::IdPrefix;
use meshnode_session::Session;

use super::{Done, memories, reading::gist};
use crate::cli::{
    Ui, text,
    ui::{BOLD, DIM, ID},
};

/// Draws `step` after `branch`, and what is beyond it after `indent`.
fn draw(ui: &mut Ui, step: &LineageStep, branch: &str, indent: &str) -> io::Result<()> {
    let link = match step.link {
        Some(Link::Evidence) => "as evidence: ",
        Some(Link::Contradiction) => "against it: ",
        _ => "",
    };
    let memory = step.memory.as_ref().map(|record| &record.entry.memory);
    let flags = [
        (memory.is_some_and(|memory| memory.has(Field::Forgotten)), "(FORGOTTEN) "),
        (step.rests_on_forgotten, "(RESTS ON SOMETHING FORGOTTEN OR GONE) "),
    ];
    let flags = String::from_iter(flags.map(|(is_so, flag)| if is_so { flag } else { "" }));
    let gist = step.memory.as_ref().map_or("is erased, or has not arrived".to_owned(), gist);
    let room = ui.width.map_or(200, |width| {
        width.saturating_sub(branch.chars().count() + link.len() + flags.len() + 13).max(20)
    });
    ui.line(format!(
        "{branch}{link}{ID}{}{ID:#} {BOLD}{flags}{BOLD:#}{}",
        step.id.short(),
        text::cut(&text::inert(&gist), room)
    ))?;
    let word = |field| memory.and_then(|memory| memory.word(field));
    let about = [
        step.device.as_ref().map(|device| {
            format!(
                "on {device}{}",
                step.written_by.iter().fold(String::new(), |_, by| format!(" by {by}"))
            )
        }),
        step.written.map(text::local),
        word(Field::SourceType).map(|how| how.replace('_', " ")),
        word(Field::Source).map(|source| format!("from {}", text::cut(source, 60))),
        step.cut.then(|| format!("{} more not drawn here", step.left_out)),
    ];
    let (about, stem) = (
        Vec::from_iter(about.into_iter().flatten()).join(", "),
        if step.beyond.is_empty() { " " } else { "│" },
    );
    ui.line(format!("{indent}{stem} {DIM}{}{DIM:#}", text::inert(&about)))?;
    draw_all(ui, &step.beyond, indent)
}

fn draw_all(ui: &mut Ui, steps: &[LineageStep], indent: &str) -> io::Result<()> {
    steps.iter().enumerate().try_for_each(|(index, step)| {
        let (branch, stem) =
            if index + 1 == steps.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        draw(ui, step, &format!("{indent}{branch}"), &format!("{indent}{stem}"))
    })
}

pub(super) fn why(input: Why, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, lineage| {
        draw(ui, &lineage.root, "", "")?;
        if !lineage.dependants.is_empty() {
            ui.line(format!("\n{BOLD}What rests on it{BOLD:#}"))?;
            draw_all(ui, &lineage.dependants, "")?;
        }
        let earlier = lineage
            .root
            .memory
            .as_ref()
            .map_or(&[][..], |record| record.entry.memory.items(Field::EarlierConfidence));
        if lineage.confidence_history.len() + earlier.len() > 1 {
            ui.line(format!("\n{BOLD}Its confidence{BOLD:#}"))?;
            earlier.iter().try_for_each(|change| ui.say(change))?;
            for change in &lineage.confidence_history {
                let (confidence, what) =
                    (change.confidence.unwrap_or_default(), text::cut(&change.summary, 80));
                ui.say(format!(
                    "{confidence:.3}  {}  {}  {what}",
                    text::local(change.time),
                    change.device
                ))?;
            }
        }
        Ok(())
    })
}

pub(super) fn orphans(input: Orphans, session: &mut Session, ui: &mut Ui) -> Done {
    ui.result(&session.call(input)?, |ui, orphans| {
        let rows = orphans.iter().map(|orphan| {
            let likely = orphan.likely_source.as_ref().map(|source| source.entry.id.short());
            [orphan.record.entry.id.short(), text::or_dash(likely), gist(&orphan.record)]
        });
        ui.table(["ID", "LIKELY SOURCE", "TEXT"], rows)?;
        ui.note(if orphans.is_empty() {
            "There are no orphans."
        } else {
            "`meshnode link ID --from SOURCE` gives one a source."
        });
        Ok(())
    })
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("links").required(true).multiple(true))]
pub struct LinkArgs {
    /// The memory's id, or its first digits
    id: IdPrefix,
    /// A memory that it was made from; may be repeated
    #[arg(long, value_name = "ID", group = "links")]
    from: Vec<IdPrefix>,
    /// A memory that supports it; may be repeated
    #[arg(long, value_name = "ID", group = "links")]
    evidence: Vec<IdPrefix>,
}

pub(super) fn link(
    LinkArgs { id, from, evidence }: LinkArgs,
    session: &mut Session,
    ui: &mut Ui,
) -> Done {
    let links = [(Field::DerivedFrom, from), (Field::Evidence, evidence)];
    let links = links.map(|(field, ids)| (field, field.list(ids.iter().map(IdPrefix::to_string))));
    memories::changed(
        ui,
        &session.call(Edit::setting(id, links))?,
        "Linked ID.",
        "ID was already linked so.",
    )
}

//! An agent's souls and skills, and its warmth anchor.

use std::path::PathBuf;

use meshnode_error::{Noun, Result};
use meshnode_identity::{
    Thousandths,
    blueprint::{Blueprint, Content, Sort},
    persona::{Anchor, Persona, Switch},
};
use meshnode_memory::{Lens, mask_all, timestamp};
use meshnode_proto::{EntityId, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping};
use meshnode_store::{View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    parsers::{optional_score, parse_score},
    require_no_context,
};
use crate::entry::{InputError, at_most_one};

/// One soul or skill.
#[derive(Debug, Serialize, JsonSchema)]
pub struct BlueprintEntry {
    /// Its id, by which it can be erased.
    pub id: EntityId,
    /// What it says. In a list its `text` is empty.
    #[serde(flatten)]
    pub content: Content,
    /// Whether it is the soul that the agent wears.
    pub active: bool,
    /// Whether a credential was masked as it was installed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
}

/// The agent's souls, or its skills, that `lens` may see.
pub(super) fn installed(view: &View, lens: &Lens, sort: Sort) -> Result<Vec<BlueprintEntry>> {
    let worn = Persona::of(view, lens.agent)?.soul;
    let mut entries = Vec::new();
    for (id, content) in Blueprint::of(view, lens.agent)? {
        if content.sort == sort && content.is_shown_in(lens.context.as_deref()) {
            entries.push(BlueprintEntry { id, content, active: worn == Some(id), masked: false });
        }
    }
    Ok(entries)
}

/// The blueprint called `name`, among those that `lens` may see.
fn find(view: &View, lens: &Lens, sort: Sort, name: &str) -> Result<BlueprintEntry> {
    let command = match sort {
        Sort::Soul => "soul install",
        Sort::Skill => "skill install",
    };
    let noun = Noun::new(sort.name()).added_by(command);
    Ok(noun.find(name, installed(view, lens, sort)?, |entry| &entry.content.name)?)
}

/// Installs a soul or a skill, in place of any of its name.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct InstallBlueprint {
    /// Whether it is a soul or a skill.
    #[arg(skip = default_sort())]
    #[serde(skip, default = "default_sort")]
    pub sort: Sort,
    /// Its file, in YAML, JSON or Markdown, or a folder with a SKILL.md
    #[schemars(extend("x-path" = true))]
    pub file: PathBuf,
    /// A privacy context that gets it too, or * for all; may be repeated
    #[arg(long = "grant", value_name = "CONTEXT")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "grant"))]
    pub grants: Vec<String>,
}

/// The sort that is installed unless a command or an entry sets the other.
fn default_sort() -> Sort {
    Sort::Soul
}

impl Operation for InstallBlueprint {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::Context;
    type Output = BlueprintEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<BlueprintEntry> {
        let mut content = Content::read(self.sort, &self.file)?;
        let masked = mask_all([&mut content.summary, &mut content.text]);
        session.write_as_agent(|writer, lens| {
            // What is installed from a context must stay in its view.
            let contexts = self.grants.iter().chain(&lens.context);
            content.grants = contexts.map(|name| name.trim().to_lowercase()).collect();
            let name = content.name.clone();
            Blueprint::install(writer, lens.agent, content)?;
            Ok(BlueprintEntry { masked, ..find(writer, lens, self.sort, &name)? })
        })
    }
}

/// Lists the agent's souls, or its skills.
pub struct Blueprints(pub Sort);

impl Operation for Blueprints {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<BlueprintEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<BlueprintEntry>> {
        let mut all = session.read_as_agent(|view, lens| installed(view, lens, self.0))?;
        for entry in &mut all {
            entry.content.text.clear();
        }
        Ok(all)
    }
}

/// Gives the soul or skill of this name in full.
pub struct ShowBlueprint(pub Sort, pub String);

impl Operation for ShowBlueprint {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = BlueprintEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<BlueprintEntry> {
        session.read_as_agent(|view, lens| find(view, lens, self.0, &self.1))
    }
}

/// Has `agent` stop wearing the soul `id`, which is being removed.
pub(crate) fn take_off(writer: &mut Writer, agent: EntityId, id: EntityId) -> Result<()> {
    Ok(Persona::take_off(writer, agent, id)?)
}

/// Uninstalls the soul or skill of this name.
pub struct RemoveBlueprint(pub Sort, pub String);

impl Operation for RemoveBlueprint {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::Context;
    type Output = BlueprintEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<BlueprintEntry> {
        session.write_as_agent(|writer, lens| {
            let entry = find(writer, lens, self.0, &self.1)?;
            Persona::take_off(writer, lens.agent, entry.id)?;
            Blueprint::remove(writer, entry.id)?;
            Ok(entry)
        })
    }
}

/// Has the agent wear another of its souls.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct SwitchSoul {
    /// The soul's name
    #[arg(group = "which")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub name: Option<String>,
    /// Wear none
    #[arg(long, group = "which")]
    #[serde(default)]
    pub off: bool,
    /// Why
    #[arg(long, value_name = "TEXT")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub reason: Option<String>,
}

/// One change of soul.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SwitchEntry {
    /// The soul that was put on, if any.
    pub soul: Option<String>,
    /// Why the soul was changed.
    pub reason: String,
    /// When it was changed.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
}

impl SwitchEntry {
    fn of(view: &View, Switch { soul, reason, time }: Switch) -> Result<Self> {
        let Some(id) = soul else { return Ok(Self { soul: None, reason, time }) };
        // An erased soul has only its id left.
        let name = view.state::<Blueprint>(id)?.map_or(id.short(), |soul| soul.content.name);
        Ok(Self { soul: Some(name), reason, time })
    }
}

impl Operation for SwitchSoul {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = SwitchEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<SwitchEntry> {
        at_most_one(&[("name", self.name.is_some()), ("off", self.off)])?;
        if self.name.is_none() && !self.off {
            return Err(InputError::MissingAll(&["name", "off"]).into());
        }
        let mut reason = self.reason.unwrap_or_default();
        mask_all([&mut reason]);
        session.write_as_agent(|writer, lens| {
            require_no_context(lens, "the choice of soul")?;
            let soul = self.name.map(|name| find(writer, lens, Sort::Soul, &name)).transpose()?;
            let switch = Switch { soul: soul.map(|soul| soul.id), reason, time: writer.now() };
            if Persona::of(writer, lens.agent)?.soul != switch.soul {
                Persona::switch(writer, lens.agent, &switch)?;
            }
            SwitchEntry::of(writer, switch)
        })
    }
}

/// Lists the agent's changes of soul, oldest first.
pub struct SoulHistory;

impl Operation for SoulHistory {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<SwitchEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<SwitchEntry>> {
        session.read_as_agent(|view, lens| {
            require_no_context(lens, "the history of souls")?;
            Persona::switches(view, lens.agent)?
                .into_iter()
                .map(|switch| SwitchEntry::of(view, switch))
                .collect()
        })
    }
}

/// Shows the mood that the agent starts from, after changing the parts that are given.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct SetAnchor {
    /// From 0 to 10
    #[arg(long, value_name = "X", value_parser = parse_score::<10>)]
    #[serde(default, deserialize_with = "optional_score::<10, _>")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub warmth: Option<Thousandths>,
    /// From 0 to 10
    #[arg(long, value_name = "X", value_parser = parse_score::<10>)]
    #[serde(default, deserialize_with = "optional_score::<10, _>")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub trust: Option<Thousandths>,
    /// From 0 to 10
    #[arg(long, value_name = "X", value_parser = parse_score::<10>)]
    #[serde(default, deserialize_with = "optional_score::<10, _>")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub connection: Option<Thousandths>,
    /// Words to start from
    #[arg(long, value_name = "TEXT")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub phrase: Option<String>,
    /// How the last conversation felt
    #[arg(long, value_name = "TEXT")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub feeling: Option<String>,
}

impl Operation for SetAnchor {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = Anchor;

    fn run(self, session: &mut Checked<Self>) -> Result<Anchor> {
        let Self { warmth, trust, connection, mut phrase, mut feeling } = self;
        mask_all(phrase.iter_mut().chain(&mut feeling));
        let change = Anchor { warmth, trust, connection, phrase, feeling };
        let lens = session.lens()?;
        require_no_context(&lens, "the anchor")?;
        let agent = lens.agent;
        if change != Anchor::default() {
            session.write(|writer| Ok(Persona::set_anchor(writer, agent, &change)?))?;
        }
        session.read(|view| Ok(Persona::of(view, agent)?.anchor))
    }
}

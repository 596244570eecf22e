//! A team blueprint: a YAML or JSON file that describes several agents.

use std::{collections::BTreeSet, path::Path};

use meshnode_proto::is_valid_name;
use serde_json::{Map, Value as Json};

use crate::{
    Error, Result,
    blueprint::{Content, Sort},
    document::{self, object, scalar, take},
    persona::Profile,
};

const MAX_AGENTS: usize = 64;

/// One agent of a team.
#[derive(Debug, Clone, Default)]
pub struct Member {
    /// Its name.
    pub name: String,
    /// Its role and model tier.
    pub profile: Profile,
    /// Its stacks, besides the first.
    pub stacks: Vec<String>,
    /// Its soul and its skills.
    pub blueprints: Vec<Content>,
}

/// What a team blueprint says.
#[derive(Debug, Default)]
pub struct Team {
    /// Its agents.
    pub members: Vec<Member>,
    /// What it says that has no effect here.
    pub ignored: BTreeSet<String>,
}

fn items(json: Option<Json>) -> Vec<Json> {
    match json {
        Some(Json::Array(items)) => items,
        None | Some(Json::Null) => Vec::new(),
        Some(one) => vec![one],
    }
}

impl Team {
    /// Reads the file at `path`, and the souls and skills that it names.
    pub fn read(path: &Path) -> Result<Self> {
        path.metadata().map_err(meshnode_store::Error::at(path))?;
        let mut team = Self::default();
        team.fill(path).map_err(|why| {
            Error::Invalid("the team blueprint", format!("{}: {why}", path.display()))
        })?;
        Ok(team)
    }

    fn fill(&mut self, path: &Path) -> Result<(), String> {
        let mut fields = document::fields(&document::read(path)?)?;
        let agents = match fields.shift_remove("agents") {
            Some(Json::Object(named)) => Vec::from_iter(named),
            list => Vec::from_iter(items(list).into_iter().map(|agent| (String::new(), agent))),
        };
        for (name, agent) in agents {
            let (name, fields) = match scalar(&agent) {
                Some(only_name) if name.is_empty() => (only_name, Some(Map::new())),
                _ => (name, agent.is_null().then(Map::new).or(object(agent))),
            };
            let added = fields
                .ok_or("it should hold fields, such as `tier: code`".to_owned())
                .and_then(|fields| self.add(name.trim(), fields, path.parent().unwrap_or(path)));
            let which = if name.is_empty() { (self.members.len() + 1).to_string() } else { name };
            added.map_err(|why| format!("agent {which}: {why}"))?;
        }
        let others = fields
            .keys()
            .filter(|field| !["name", "slug", "description", "version"].contains(&field.as_str()));
        self.ignored.extend(others.map(|field| format!("the field {field}")));
        if self.members.is_empty() { Err("it lists no `agents`".into()) } else { Ok(()) }
    }

    /// A soul or skill, which is given in place or as a file in `folder`.
    fn blueprint(
        &mut self,
        sort: Sort,
        given: Json,
        agent: &str,
        folder: &Path,
    ) -> Result<Option<Content>, String> {
        let read = match (scalar(&given), object(given)) {
            (Some(file), _)
                if Path::new(&file).extension().is_some() || folder.join(&file).is_dir() =>
            {
                Content::read(sort, &folder.join(file))
            }
            (Some(name), _) => {
                self.ignored.insert(format!("the {sort} {name}, which is not a file"));
                return Ok(None);
            }
            (_, fields) => {
                let content = Content::of(sort, fields.unwrap_or_default(), "", agent);
                content.check().map(|()| content)
            }
        };
        read.map(Some).map_err(|why| why.to_string())
    }

    fn add(
        &mut self,
        name: &str,
        mut fields: Map<String, Json>,
        folder: &Path,
    ) -> Result<(), String> {
        let name = take(&mut fields, &["name"]).unwrap_or_else(|| name.to_owned());
        let profile = Profile {
            role: take(&mut fields, &["role"]),
            description: take(&mut fields, &["description"]),
            // SKCapstone calls the tier `model`.
            tier: take(&mut fields, &["tier", "model_tier", "model"])
                .map(|tier| tier.parse())
                .transpose()?,
            model: take(&mut fields, &["model_name", "model"]),
            retired: None,
        };
        let count = take(&mut fields, &["count"]).map_or(Some(1), |count| count.parse().ok());
        let count = count.filter(|count| (1..=MAX_AGENTS - self.members.len()).contains(count));
        let count = count.ok_or(format!(
            "its count must be a whole number, and a team has 1 to {MAX_AGENTS} agents"
        ))?;
        let stacks = Vec::from_iter(items(fields.shift_remove("stacks")).iter().filter_map(scalar));
        let soul = fields.shift_remove("soul").or_else(|| fields.shift_remove("soul_blueprint"));
        let skills =
            items(fields.shift_remove("skills")).into_iter().map(|skill| (Sort::Skill, skill));
        let mut blueprints = Vec::new();
        for (sort, given) in items(soul).into_iter().map(|soul| (Sort::Soul, soul)).chain(skills) {
            blueprints.extend(self.blueprint(sort, given, &name, folder)?);
        }
        let others = fields.iter().filter(|(_, value)| !value.is_null());
        self.ignored.extend(others.map(|(field, _)| format!("the field {field}")));
        for number in 1..=count {
            let name = if count == 1 { name.clone() } else { format!("{name}-{number}") };
            if !is_valid_name(&name) {
                return Err("it needs a name of 1 to 64 bytes, with no control characters".into());
            } else if self
                .members
                .iter()
                .any(|other| other.name.to_lowercase() == name.to_lowercase())
            {
                return Err(format!("another is named {name:?} too"));
            }
            self.members.push(Member {
                name,
                profile: profile.clone(),
                stacks: stacks.clone(),
                blueprints: blueprints.clone(),
            });
        }
        Ok(())
    }
}

//! A team blueprint: a YAML or JSON file that describes several agents.

use std::{collections::BTreeSet, path::Path};

use meshnode_proto::is_valid_name;
use serde_json::{Map, Value as Json};

use crate::{
    Result, Subject,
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

/// The items of a field that may hold a list, one item or nothing.
fn items(json: Option<Json>) -> Vec<Json> {
    match json {
        Some(Json::Array(items)) => items,
        None | Some(Json::Null) => Vec::new(),
        Some(one) => vec![one],
    }
}

/// One entry under `agents`.
struct Entry {
    /// The name that it is listed under, which may be empty. Its own `name` field overrides this.
    name: String,
    /// `None` if the entry holds something other than fields.
    fields: Option<Map<String, Json>>,
}

impl Entry {
    /// The entries of `agents`, which may be a list or a map from names.
    fn all(agents: Option<Json>) -> Vec<Self> {
        match agents {
            Some(Json::Object(named)) => {
                named.into_iter().map(|(name, agent)| Self::new(name, agent)).collect()
            }
            list => items(list).into_iter().map(|agent| Self::new(String::new(), agent)).collect(),
        }
    }

    fn new(name: String, agent: Json) -> Self {
        match scalar(&agent) {
            Some(bare_name) if name.is_empty() => {
                Self { name: bare_name, fields: Some(Map::new()) }
            }
            _ if agent.is_null() => Self { name, fields: Some(Map::new()) },
            _ => Self { name, fields: object(agent) },
        }
    }
}

/// Removes the fields that make an agent's profile.
fn take_profile(fields: &mut Map<String, Json>) -> Result<Profile, String> {
    let role = take(fields, &["role"]);
    let description = take(fields, &["description"]);
    // SKCapstone calls the tier `model`.
    let tier = take(fields, &["tier", "model_tier", "model"]);
    let tier = tier.map(|name| name.parse()).transpose()?;
    let model = take(fields, &["model_name", "model"]);
    Ok(Profile { role, description, tier, model, retired: None })
}

impl Team {
    /// Reads the file at `path`, and the souls and skills that it names.
    pub fn read(path: &Path) -> Result<Self> {
        // A missing file is reported as such, and not as an invalid blueprint.
        path.metadata().map_err(meshnode_store::Error::at(path))?;
        Self::parse(path)
            .map_err(|why| Subject::TeamFile.invalid(format!("{}: {why}", path.display())))
    }

    fn parse(path: &Path) -> Result<Self, String> {
        let mut fields = document::fields(&document::read(path)?)?;
        let folder = path.parent().unwrap_or(path);
        let mut team = Self::default();
        for entry in Entry::all(fields.shift_remove("agents")) {
            let added = match entry.fields {
                Some(fields) => team.add_entry(entry.name.trim(), fields, folder),
                None => Err("it should hold fields, such as `tier: code`".to_owned()),
            };
            if let Err(why) = added {
                let position = team.members.len() + 1;
                let which = if entry.name.is_empty() { position.to_string() } else { entry.name };
                return Err(format!("agent {which}: {why}"));
            }
        }
        if team.members.is_empty() {
            return Err("it lists no `agents`".into());
        }
        for field in fields.keys() {
            if !["name", "slug", "description", "version"].contains(&field.as_str()) {
                team.ignored.insert(format!("the field {field}"));
            }
        }
        Ok(team)
    }

    /// Adds the agents of one entry. With a `count` above 1, they are called `NAME-1`, `NAME-2` and so on.
    fn add_entry(
        &mut self,
        name: &str,
        mut fields: Map<String, Json>,
        folder: &Path,
    ) -> Result<(), String> {
        let name = take(&mut fields, &["name"]).unwrap_or_else(|| name.to_owned());
        let profile = take_profile(&mut fields)?;
        let count = self.take_count(&mut fields)?;
        let stacks: Vec<_> =
            items(fields.shift_remove("stacks")).iter().filter_map(scalar).collect();

        let souls = fields.shift_remove("soul").or_else(|| fields.shift_remove("soul_blueprint"));
        let skills = fields.shift_remove("skills");
        let mut blueprints = Vec::new();
        for (sort, field) in [(Sort::Soul, souls), (Sort::Skill, skills)] {
            for given in items(field) {
                let blueprint = self.read_blueprint(sort, given, &name, folder);
                if let Some(content) = blueprint.map_err(|why| why.to_string())? {
                    blueprints.push(content);
                }
            }
        }

        for (field, value) in &fields {
            if !value.is_null() {
                self.ignored.insert(format!("the field {field}"));
            }
        }
        for number in 1..=count {
            self.add_member(Member {
                name: if count == 1 { name.clone() } else { format!("{name}-{number}") },
                profile: profile.clone(),
                stacks: stacks.clone(),
                blueprints: blueprints.clone(),
            })?;
        }
        Ok(())
    }

    /// Removes an entry's `count`, which is 1 by default, and checks that the team has room for so many.
    fn take_count(&self, fields: &mut Map<String, Json>) -> Result<usize, String> {
        let count = take(fields, &["count"]).map_or(Ok(1), |count| count.parse());
        let room = MAX_AGENTS - self.members.len();
        match count {
            Ok(count) if (1..=room).contains(&count) => Ok(count),
            _ => Err(format!(
                "its count must be a whole number, and a team has 1 to {MAX_AGENTS} agents"
            )),
        }
    }

    /// Reads a soul or a skill, which is `given` in place or as a file in `folder`. A bare name is ignored.
    fn read_blueprint(
        &mut self,
        sort: Sort,
        given: Json,
        agent: &str,
        folder: &Path,
    ) -> Result<Option<Content>> {
        let Some(name) = scalar(&given) else {
            let content = Content::of(sort, object(given).unwrap_or_default(), "", agent);
            content.check()?;
            return Ok(Some(content));
        };
        let path = folder.join(&name);
        if Path::new(&name).extension().is_some() || path.is_dir() {
            return Content::read(sort, &path).map(Some);
        }
        self.ignored.insert(format!("the {sort} {name}, which is not a file"));
        Ok(None)
    }

    fn add_member(&mut self, member: Member) -> Result<(), String> {
        let name = &member.name;
        if !is_valid_name(name) {
            return Err("it needs a name of 1 to 64 bytes, with no control characters".into());
        }
        if self.members.iter().any(|other| other.name.to_lowercase() == name.to_lowercase()) {
            return Err(format!("another is named {name:?} too"));
        }
        self.members.push(member);
        Ok(())
    }
}

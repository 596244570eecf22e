//! Telling which project a checkout is.
//!
//! A project keeps *marks*, by which its checkouts are recognised. They are tried in this order:
//! 1. `git:ADDRESS`, the repository's origin;
//! 2. `commit:ROOT`, its first commit;
//! 3. `folder:DEVICE:PATH`, where it is on one device.

use std::{collections::BTreeSet, path::Path};

use meshnode_error::{Noun, Result};
use meshnode_proto::EntityId;
use meshnode_store::View;

use crate::{ProjectError, git::Checkout, project::Project};

const ORIGIN_MARK: &str = "git:";
const COMMIT_MARK: &str = "commit:";
const FOLDER_MARK: &str = "folder:";
const PROJECT: Noun = Noun::new("project").added_by("world scan");

/// Gives the `git:ADDRESS` mark of the repository whose top is this folder, if it has an origin.
pub type OriginOf = fn(&Path) -> Option<String>;

/// Which project a checkout is.
#[derive(Debug)]
pub struct Recognition {
    /// The project, unless it has never been scanned.
    pub project: Option<EntityId>,
    /// The checkout's marks, best first. There is at least one.
    pub(crate) marks: Vec<String>,
}

impl Recognition {
    /// Recognises `checkout`, even as a project that was taken off the list.
    pub fn of(view: &View, checkout: &Checkout, origin_of: OriginOf) -> Result<Self> {
        let projects = view.all::<Project>()?;
        let origin = origin_of(&checkout.top);
        let folder = folder_mark(view, &checkout.top);
        Ok(Self::among(&projects, origin, || checkout.root_commit(), folder))
    }

    /// Finding the first commit takes long, so `root_commit` is called only if the origin is unknown.
    fn among(
        projects: &[(EntityId, Project)],
        origin: Option<String>,
        root_commit: impl FnOnce() -> Option<String>,
        folder: String,
    ) -> Self {
        // `better` is a kind of mark that would have matched already, had the project been this one.
        let find = |mark: &String, better: Option<&str>| {
            let found = projects.iter().find(|(_, project)| {
                project.marks.contains(mark) && !better.is_some_and(|kind| project.has_mark(kind))
            });
            found.map(|(id, _)| *id)
        };
        // A clone of a local folder has that folder's path for its origin, which is no address.
        let origin = origin.filter(|mark| !mark.starts_with("git:/"));
        if let Some(mark) = &origin
            && let Some(id) = find(mark, None)
        {
            return Self { project: Some(id), marks: vec![mark.clone(), folder] };
        }

        // Two repositories that were made from one template share their first commit.
        let root = root_commit().map(|commit| format!("{COMMIT_MARK}{commit}"));
        let better = origin.is_some().then_some(ORIGIN_MARK);
        let by_root = root.as_ref().and_then(|mark| find(mark, better));
        let project = by_root.or_else(|| find(&folder, Some(COMMIT_MARK)));
        Self { project, marks: origin.into_iter().chain(root).chain([folder]).collect() }
    }
}

fn folder_mark(view: &View, folder: &Path) -> String {
    format!("{FOLDER_MARK}{}:{}", view.device.short(), folder.display())
}

impl Project {
    /// The listed project called `name`.
    pub fn named(view: &View, name: &str) -> Result<(EntityId, Self)> {
        Ok(PROJECT.find(name, Self::all(view)?, |(_, project)| &project.name)?)
    }

    /// The listed project that `directory` is in, and its checkout there.
    pub fn around(
        view: &View,
        directory: Option<&Path>,
        origin_of: OriginOf,
    ) -> Result<(EntityId, Checkout)> {
        let listed = Self::all(view)?;
        let not_scanned = || {
            let known = listed.iter().map(|(_, project)| project.name.clone()).collect();
            ProjectError::NotScanned { known }
        };
        let mut checkout = Checkout::around(directory.ok_or_else(not_scanned)?)?;

        // With no repository to say where the top is, it is the nearest folder that was scanned.
        let was_scanned = |folder: &&Path| {
            let mark = folder_mark(view, folder);
            listed.iter().any(|(_, project)| project.marks.contains(&mark))
        };
        if checkout.branch.is_empty()
            && let Some(top) = checkout.top.ancestors().find(was_scanned)
        {
            checkout = Checkout::around(top)?;
        }

        match Recognition::of(view, &checkout, origin_of)?.project {
            Some(id) if listed.iter().any(|(other, _)| *other == id) => Ok((id, checkout)),
            _ => Err(not_scanned().into()),
        }
    }

    fn has_mark(&self, kind: &str) -> bool {
        self.marks.iter().any(|mark| mark.starts_with(kind))
    }

    /// The address of the project's repository.
    pub fn repository(&self) -> Option<&str> {
        self.marks.iter().find_map(|mark| mark.strip_prefix(ORIGIN_MARK))
    }

    /// The project's marks as a stack keeps them, where a folder's is only its path.
    pub fn marks_for_stack(&self) -> BTreeSet<String> {
        let for_stack = |mark: &String| match mark
            .strip_prefix(FOLDER_MARK)
            .and_then(|rest| rest.split_once(':'))
        {
            Some((_device, path)) => path.to_owned(),
            None => mark.clone(),
        };
        self.marks.iter().map(for_stack).collect()
    }
}

#[test]
fn a_checkout_is_known_by_its_origin_then_its_first_commit_then_its_folder() {
    let project = |number, marks: &[&str]| {
        let marks = marks.iter().map(|mark| mark.to_string()).collect();
        (EntityId([number; 16]), Project { marks, ..Project::default() })
    };
    let projects =
        [project(1, &["git:a/b", "commit:1", "folder:d:/b"]), project(2, &["folder:d:/c"])];
    let recognise = |origin: Option<&str>, root: Option<&str>, folder: &str| {
        let origin = origin.map(str::to_owned);
        let found =
            Recognition::among(&projects, origin, || root.map(str::to_owned), folder.into());
        found.project.map(|id| id.0[0])
    };
    assert_eq!(recognise(Some("git:a/b"), Some("9"), "folder:d:/c"), Some(1));
    assert_eq!(recognise(Some("git:/b"), Some("1"), "folder:d:/clone"), Some(1));
    // Another repository from the same template, and a new one in an old one's folder.
    assert_eq!(recognise(Some("git:a/other"), Some("1"), "folder:d:/other"), None);
    assert_eq!(recognise(None, Some("9"), "folder:d:/b"), None);
    // A plain folder that has since become a repository.
    assert_eq!(recognise(None, Some("9"), "folder:d:/c"), Some(2));
}

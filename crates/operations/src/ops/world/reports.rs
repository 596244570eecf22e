//! Putting test results and coverage into the log.

use std::{collections::BTreeSet, path::PathBuf};

use meshnode_error::Result;
use meshnode_session::{AccessError, Authority, Checked, Effect, Operation, Scoping};
use meshnode_store::Error as StoreError;
use meshnode_world::{
    ledger::{Finding, Ledger, Note},
    reports::{Report, ReportFile},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Whence;

/// Reads test results or coverage of the project at hand.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct ReadReport {
    /// JUnit XML, LCOV or Cobertura
    #[schemars(extend("x-path" = true))]
    pub file: PathBuf,
}

/// What a report said.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ReportRead {
    /// How many tests passed.
    pub passed: usize,
    /// How many tests failed.
    pub failed: usize,
    /// How many functions ran.
    pub ran: usize,
    /// How many functions did not run.
    pub not_run: usize,
    /// Whether it had been read before, and so changed nothing.
    pub repeated: bool,
    /// The files that have changed since it was written, whose lines it no longer fits.
    pub stale: Vec<String>,
    /// Its tests and files that are not in the map.
    pub unknown: BTreeSet<String>,
}

impl ReportRead {
    fn count(&mut self, finding: Finding) {
        match finding {
            Finding::Tested(true) => self.passed += 1,
            Finding::Tested(false) => self.failed += 1,
            Finding::Covered(_, true, _) => self.ran += 1,
            _ => self.not_run += 1,
        }
    }
}

impl Operation for ReadReport {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RefusedInContext;
    type Output = ReportRead;

    fn run(self, session: &mut Checked<Self>) -> Result<ReportRead> {
        let map = Whence::default().load_map(session)?;
        let top = &map.checkout("a report")?.top;
        let path = session.caller().directory.clone().unwrap_or_default().join(&self.file);
        let path = path.canonicalize().map_err(StoreError::at(&self.file))?;
        // An agent could otherwise have any file of the user's read.
        if !session.caller().is_owner() && !path.starts_with(top) {
            return Err(AccessError::OwnerOnly.into());
        }
        let file = ReportFile::read(&path)?;

        let mut stale = Vec::new();
        let (by_symbol, unknown) = Report::read(&file.text)?.findings(&map.graph, |source| {
            let is_stale = file.is_older_than(&top.join(source));
            if is_stale {
                stale.push(source.to_owned());
            }
            is_stale
        });
        let fingerprint = file.fingerprint();
        let repeated = map.ledger.reports.contains(&fingerprint);
        let mut read = ReportRead { repeated, stale, unknown, ..ReportRead::default() };
        let mut findings = Vec::new();
        for (symbol, finding) in by_symbol {
            read.count(finding);
            findings.push((map.graph.sources.key(symbol), finding));
        }

        if !repeated && !findings.is_empty() {
            let note = Note { report: Some(fingerprint), findings };
            session.write(|writer| Ok(writer.commit(Ledger::id(writer, map.id)?, &note)?))?;
        }
        Ok(read)
    }
}

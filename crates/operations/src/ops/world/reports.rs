//! Putting test results and coverage into the log.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Read},
    path::PathBuf,
};

use meshnode_error::Result;
use meshnode_proto::{Domain, cbor};
use meshnode_session::{AccessError, Authority, Checked, Effect, Operation, Scoping};
use meshnode_store::Error as StoreError;
use meshnode_world::{
    Error as WorldError,
    ledger::{Finding, Ledger, Note},
    reports::{self, Report},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::Whence;

/// Reads test results or coverage of the project at hand.
#[derive(Debug, clap::Args)]
pub struct ReadReport {
    /// JUnit XML, LCOV or Cobertura
    pub file: PathBuf,
}

/// What a report said.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ReportRead {
    /// How many tests passed.
    pub passed: usize,
    /// How many failed.
    pub failed: usize,
    /// How many functions ran.
    pub ran: usize,
    /// How many did not.
    pub not_run: usize,
    /// Whether it had been read before, and so changed nothing.
    pub repeated: bool,
    /// The files that have changed since it was written, whose lines it no longer fits.
    pub stale: Vec<String>,
    /// Its tests and files that are not in the map.
    pub unknown: BTreeSet<String>,
}

impl Operation for ReadReport {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::Unfiltered;
    type Output = ReportRead;

    fn run(self, session: &mut Checked<Self>) -> Result<ReportRead> {
        let (map, file) = (
            Whence::default().map(session)?,
            session.caller().directory.clone().unwrap_or_default().join(&self.file),
        );
        let (top, file) = (
            &map.checkout("a report")?.top,
            file.canonicalize().map_err(StoreError::at(&self.file))?,
        );
        let about = fs::metadata(&file).map_err(StoreError::at(&file))?;
        if !session.caller().is_owner() && !file.starts_with(top) {
            return Err(AccessError::OwnerOnly.into());
        } else if !about.is_file() || about.len() > reports::MAX_BYTES as u64 {
            return Err(WorldError::Invalid(
                "the report",
                "it is not a file of up to 128 MiB".into(),
            )
            .into());
        }
        let read = |it: fs::File| {
            io::read_to_string(encoding_rs_io::DecodeReaderBytes::new(it.take(about.len())))
        };
        let (text, written, mut it) = (
            fs::File::open(&file).and_then(read).map_err(StoreError::at(&file))?,
            about.modified()?,
            ReportRead::default(),
        );
        let (findings, unknown) = Report::read(&text)?.findings(&map.graph, |path| {
            let is_stale = fs::metadata(top.join(path))
                .and_then(|it| it.modified())
                .is_ok_and(|time| time > written);
            it.stale.extend(is_stale.then(|| path.to_owned()));
            is_stale
        });
        for (_, finding) in &findings {
            *match finding {
                Finding::Tested(true) => &mut it.passed,
                Finding::Tested(false) => &mut it.failed,
                Finding::Covered(_, true, _) => &mut it.ran,
                _ => &mut it.not_run,
            } += 1;
        }
        let mark = Domain::new("report")
            .short_hash(&[text.as_bytes(), &cbor::encode(&written)])
            .index_key() as u64;
        let (findings, repeated) = (
            Vec::from_iter(
                findings.into_iter().map(|(symbol, it)| (map.graph.sources.key(symbol), it)),
            ),
            map.ledger.reports.contains(&mark),
        );
        if !repeated && !findings.is_empty() {
            session.write(|writer| {
                Ok(writer
                    .commit(Ledger::id(writer, map.id)?, &Note { report: Some(mark), findings })?)
            })?;
        }
        Ok(ReportRead { repeated, unknown, ..it })
    }
}

//! Finding the symbols that a user names.

use std::collections::BTreeSet;

use super::{Graph, Ref};
use crate::{Error, Result, outline::Sort};

/// A symbol that a query may mean.
struct Candidate {
    full_name: String,
    symbol: Ref,
}

/// How well a name matches. The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    WholeName,
    EndOfName,
    /// A function comes before the file that is named after it.
    File,
}

fn words(name: &str) -> Vec<&str> {
    name.split(['.', ':', '/', '#']).filter(|word| !word.is_empty()).collect()
}

impl Candidate {
    fn matches(&self, wanted: &[&str]) -> Option<Match> {
        let own = words(&self.full_name);
        if wanted.is_empty() || !own.ends_with(wanted) {
            None
        } else if self.symbol.is_file() {
            Some(Match::File)
        } else if own.len() > wanted.len() {
            Some(Match::EndOfName)
        } else {
            Some(Match::WholeName)
        }
    }
}

/// The distinct names of `candidates`, in order.
fn names<'a>(candidates: impl Iterator<Item = &'a Candidate>) -> Vec<String> {
    let names: BTreeSet<_> = candidates.map(|candidate| &candidate.full_name).collect();
    names.into_iter().cloned().collect()
}

impl Graph {
    /// The symbols that `query` names: the end of a full name, a file, `FILE:LINE`, `FILE:NAME`, or `FOLDER/`.
    /// A folder gives all of its files. Otherwise there are several only if they share one full name.
    pub fn find(&self, query: &str) -> Result<Vec<Ref>> {
        let query = query.trim().trim_end_matches("()").trim_start_matches("./");
        let (path, rest) = query.split_once(':').unwrap_or((query, ""));
        let file = self.sources.index_of(path);
        let wanted = words(if file.is_some() { rest } else { query });
        let line = rest.parse::<u32>().ok();
        if let Some(file) = file
            && (wanted.is_empty() || line.is_some())
        {
            // Line 0 is in no symbol but the file.
            return Ok(vec![self.at_line(file, line.unwrap_or(0))?]);
        }
        if query == "." || query.ends_with('/') {
            let files = self.files_in(query);
            if !files.is_empty() {
                return Ok(files);
            }
        }
        self.find_by_name(query, &wanted, file)
    }

    fn at_line(&self, file: u32, line: u32) -> Result<Ref> {
        let [_, last] = self.sources[Ref::whole_file(file)].lines;
        if line > last {
            let path = self.sources.file_path(file);
            return Err(Error::Invalid("the line", format!("{path} ends at line {last}")));
        }
        Ok(Ref { file, symbol: self.sources.file_outline(file).symbol_at(line) })
    }

    fn files_in(&self, folder: &str) -> Vec<Ref> {
        let prefix = match folder {
            "." => String::new(),
            _ => format!("{}/", folder.trim_end_matches('/')),
        };
        let files = self.sources.all().filter(|symbol| symbol.is_file());
        files.filter(|file| self.sources.path(*file).starts_with(&prefix)).collect()
    }

    /// Every file, and every symbol whose name contains `word` in any case. `file` limits the search.
    fn candidates(&self, word: &str, file: Option<u32>) -> Vec<Candidate> {
        let word = word.to_lowercase();
        let is_candidate = |symbol: &Ref| {
            let declared = &self.sources[*symbol];
            file.is_none_or(|file| symbol.file == file)
                && declared.sort != Sort::Impl
                && (symbol.is_file() || declared.name.to_lowercase().contains(&word))
        };
        let symbols = self.sources.all().filter(is_candidate);
        symbols.map(|symbol| Candidate { full_name: self.name(symbol), symbol }).collect()
    }

    fn find_by_name(&self, query: &str, wanted: &[&str], file: Option<u32>) -> Result<Vec<Ref>> {
        let candidates = self.candidates(wanted.last().copied().unwrap_or_default(), file);
        let mut found: Vec<(Match, &Candidate)> = candidates
            .iter()
            .filter_map(|candidate| Some((candidate.matches(wanted)?, candidate)))
            .collect();
        let Some(best) = found.iter().map(|(quality, _)| *quality).min() else {
            let similar = candidates.iter().filter(|candidate| !candidate.symbol.is_file());
            return Err(Error::NoSymbol(query.to_owned(), names(similar)));
        };
        found.retain(|(quality, _)| *quality == best);
        let names = names(found.iter().map(|(_, candidate)| *candidate));
        if names.len() > 1 {
            return Err(Error::Ambiguous(query.to_owned(), names));
        }
        Ok(found.into_iter().map(|(_, candidate)| candidate.symbol).collect())
    }
}

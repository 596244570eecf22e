//! Parsing JUnit XML, LCOV and Cobertura. Nothing here knows of the project's symbols.

use std::collections::BTreeMap;

use roxmltree::{Document, Node, ParsingOptions};

use super::{LineCoverage, Lines, Report, TestCase};
use crate::{Error, Result};

fn invalid(why: impl ToString) -> Error {
    Error::Invalid("the report", why.to_string())
}

/// Reads a report in any of the formats.
pub(super) fn read(text: &str) -> Result<Report> {
    let xml = text.trim_start();
    if !xml.starts_with('<') {
        return lcov(text);
    }
    // Cobertura's reports start with a DOCTYPE.
    let options = ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = Document::parse_with_options(xml, options).map_err(invalid)?;
    let root = document.root();
    match document.root_element().tag_name().name() {
        "testsuites" | "testsuite" => {
            Ok(Report::Tests(elements(root, "testcase").filter_map(junit_case).collect()))
        }
        // Clover's reports have the same root, but no `packages`.
        "coverage" if elements(root, "packages").next().is_some() => Ok(cobertura(root)),
        _ => Err(invalid("it is XML, but neither JUnit's nor Cobertura's")),
    }
}

/// Whether an LCOV count is above zero. `-` stands for a branch that was never reached.
fn is_hit(count: &str) -> bool {
    count.parse().is_ok_and(|count: f64| count > 0.0)
}

fn line_in<'a>(
    files: &'a mut BTreeMap<String, Lines>,
    path: &str,
    line: u32,
) -> &'a mut LineCoverage {
    files.entry(path.to_owned()).or_default().entry(line).or_default()
}

/// Reads these records of LCOV, and ignores the rest:
///
/// | record | meaning |
/// |---|---|
/// | `SF:path` | the records that follow are of this file |
/// | `FN:line,name` | a function starts at this line |
/// | `FNDA:count,name` | how often the function was called |
/// | `DA:line,count` | how often the line ran |
/// | `BRDA:line,block,branch,count` | how often the branch was taken |
fn lcov(text: &str) -> Result<Report> {
    let mut files = BTreeMap::new();
    let mut current_file = None;
    let mut function_lines = BTreeMap::new();
    for (number, record) in (1..).zip(text.lines()) {
        let (tag, rest) = record.trim().split_once(':').unwrap_or_default();
        let fields: Vec<&str> = rest.split(',').collect();
        let first = fields[0];
        let last = fields[fields.len() - 1];
        let location = move || match (current_file, first.parse::<u32>()) {
            (Some(path), Ok(line)) => Ok((path, line)),
            _ => Err(invalid(format!("line {number} has no file or no line number"))),
        };
        match tag {
            "SF" => current_file = Some(rest),
            "FN" => {
                let (path, line) = location()?;
                function_lines.insert((path, last), line);
            }
            "FNDA" => {
                if let Some(path) = current_file
                    && let Some(&line) = function_lines.get(&(path, last))
                {
                    let coverage = line_in(&mut files, path, line);
                    *coverage.function_was_called.get_or_insert(false) |= is_hit(first);
                }
            }
            "DA" => {
                let (path, line) = location()?;
                line_in(&mut files, path, line).ran |= fields.get(1).copied().is_some_and(is_hit);
            }
            "BRDA" => {
                let (path, line) = location()?;
                let untaken = line_in(&mut files, path, line).untaken_branches.get_or_insert(0);
                if !is_hit(last) {
                    *untaken += 1;
                }
            }
            _ => {}
        }
    }
    if current_file.is_none() {
        return Err(invalid("it is not JUnit XML, LCOV or Cobertura"));
    }
    Ok(Report::Coverage(files))
}

/// The elements with this `tag`, at any depth in `node`.
fn elements<'a, 'i>(node: Node<'a, 'i>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.descendants().filter(move |element| element.has_tag_name(tag))
}

/// Reads a `testcase` element, unless the test was skipped.
fn junit_case(case: Node) -> Option<TestCase> {
    let has = |tag: &str| case.children().any(|child| child.tag_name().name() == tag);
    if has("skipped") {
        return None;
    }
    Some(TestCase {
        class: case.attribute("classname").unwrap_or_default().to_owned(),
        name: case.attribute("name").unwrap_or_default().to_owned(),
        passed: !has("failure") && !has("error"),
    })
}

fn cobertura(root: Node) -> Report {
    let mut files = BTreeMap::<_, Lines>::new();
    for class in elements(root, "class") {
        let path = class.attribute("filename").unwrap_or_default();
        let lines = elements(class, "line").filter_map(cobertura_line);
        files.entry(path.to_owned()).or_default().extend(lines);
    }
    Report::Coverage(files)
}

fn cobertura_line(line: Node) -> Option<(u32, LineCoverage)> {
    let number = line.attribute("number")?.parse().ok()?;
    let coverage = LineCoverage {
        ran: line.attribute("hits")? != "0",
        untaken_branches: line.attribute("condition-coverage").and_then(untaken_branches),
        function_was_called: None,
    };
    Some((number, coverage))
}

/// The branches that were not taken, from a text such as `25% (1/4)`.
fn untaken_branches(condition_coverage: &str) -> Option<u32> {
    let (_, fraction) = condition_coverage.split_once('(')?;
    let (taken, total) = fraction.trim_end_matches(')').split_once('/')?;
    total.parse::<u32>().ok()?.checked_sub(taken.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(text: &str, path: &str) -> Lines {
        let Ok(Report::Coverage(mut files)) = read(text) else { panic!("it is not coverage") };
        files.remove(path).unwrap()
    }

    #[test]
    fn lcov_gives_lines_branches_and_functions() {
        let text = "SF:a.py\nFN:1,f\nFNDA:2,f\nDA:2,2\nDA:3,0\nBRDA:2,0,0,2\nBRDA:2,0,1,-\n";
        let lines = lines_of(text, "a.py");
        assert_eq!(lines[&1].function_was_called, Some(true));
        assert!(lines[&2].ran);
        assert_eq!(lines[&2].untaken_branches, Some(1));
        assert!(!lines[&3].ran);
    }

    #[test]
    fn cobertura_gives_lines_and_branches() {
        let text = r#"<coverage><packages><class filename="a.py">
            <line number="2" hits="1" condition-coverage="25% (1/4)"/><line number="3" hits="0"/>
            </class></packages></coverage>"#;
        let lines = lines_of(text, "a.py");
        assert_eq!(lines[&2].untaken_branches, Some(3));
        assert!(!lines[&3].ran);
    }

    #[test]
    fn junit_leaves_out_skipped_tests() {
        let text = r#"<testsuite><testcase name="a"/><testcase name="b"><failure/></testcase>
            <testcase name="c"><skipped/></testcase></testsuite>"#;
        let Ok(Report::Tests(cases)) = read(text) else { panic!("it is not test results") };
        let results: Vec<_> = cases.iter().map(|case| (case.name.as_str(), case.passed)).collect();
        assert_eq!(results, [("a", true), ("b", false)]);
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "hello", "DA:1,1", "SF:a.py\nDA:x,1", "<html/>", "<coverage/>", "<a"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}

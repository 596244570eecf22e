//! Pairs of answers with a model's label of how far they agree.

use meshnode_inference::consensus::{Answer, Integrity, compare};

/// Each pair's label, its line, and its integrity when a judge would always say `verdict`.
pub fn judged_pairs(
    verdict: Option<&str>,
) -> impl Iterator<Item = (&'static str, &'static str, Integrity)> {
    include_str!("pairs.tsv").lines().filter(|line| !line.starts_with('#')).map(move |line| {
        let columns: Vec<_> = line.split('\t').collect();
        let [label, question, a, b] = columns.try_into().unwrap();
        let integrity_of = |texts: [&str; 2]| {
            let answers = texts.map(|text| Answer { text, tokens: 1 });
            compare(question, &answers, |_| verdict.map(str::to_owned)).integrity
        };
        let forth = integrity_of([a, b]);
        let back = integrity_of([b, a]);
        assert_eq!(forth, back, "{line}");
        (label, line, forth)
    })
}

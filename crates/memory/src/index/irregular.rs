//! English forms that no stemmer can trace to their word. Those that are also other words, such
//! as "left", "rose" and "saw", are not here.

/// Sorted.
#[rustfmt::skip]
const FORMS: &[(&str, &str)] = &[
    ("ate", "eat"), ("became", "become"), ("began", "begin"), ("begun", "begin"), ("bought", "buy"),
    ("broke", "break"), ("broken", "break"), ("brought", "bring"), ("built", "build"),
    ("came", "come"), ("caught", "catch"), ("children", "child"), ("chose", "choose"),
    ("chosen", "choose"), ("dealt", "deal"), ("drank", "drink"), ("drawn", "draw"), ("drew", "draw"),
    ("driven", "drive"), ("drove", "drive"), ("dug", "dig"), ("eaten", "eat"), ("fallen", "fall"),
    ("fed", "feed"), ("feet", "foot"), ("fell", "fall"), ("felt", "feel"), ("flew", "fly"),
    ("flown", "fly"), ("forgot", "forget"), ("forgotten", "forget"), ("fought", "fight"),
    ("found", "find"), ("froze", "freeze"), ("frozen", "freeze"), ("gave", "give"), ("given", "give"),
    ("goes", "go"), ("gone", "go"), ("got", "get"), ("gotten", "get"), ("grew", "grow"),
    ("grown", "grow"), ("heard", "hear"), ("held", "hold"), ("hid", "hide"), ("hidden", "hide"),
    ("hung", "hang"), ("kept", "keep"), ("knew", "know"), ("knives", "knife"), ("known", "know"),
    ("learnt", "learn"), ("lent", "lend"), ("lost", "lose"), ("made", "make"), ("meant", "mean"),
    ("men", "man"), ("met", "meet"), ("mice", "mouse"), ("paid", "pay"), ("ran", "run"),
    ("rang", "ring"), ("ridden", "ride"), ("rode", "ride"), ("said", "say"), ("sang", "sing"),
    ("seen", "see"), ("sent", "send"), ("shelves", "shelf"), ("shot", "shoot"), ("shown", "show"),
    ("slept", "sleep"), ("sold", "sell"), ("sought", "seek"), ("spent", "spend"), ("spoke", "speak"),
    ("spoken", "speak"), ("stole", "steal"), ("stolen", "steal"), ("stood", "stand"),
    ("stuck", "stick"), ("sung", "sing"), ("swam", "swim"), ("taken", "take"), ("taught", "teach"),
    ("teeth", "tooth"), ("thought", "think"), ("threw", "throw"), ("thrown", "throw"),
    ("told", "tell"), ("took", "take"), ("understood", "understand"), ("went", "go"),
    ("wives", "wife"), ("woke", "wake"), ("women", "woman"), ("won", "win"), ("wore", "wear"),
    ("worn", "wear"), ("written", "write"), ("wrote", "write"),
];

/// The base form of an irregular `form`. Any other word is returned as it is.
pub(super) fn base(form: &str) -> &str {
    let Ok(index) = FORMS.binary_search_by_key(&form, |&(form, _)| form) else { return form };
    let (_, base) = FORMS[index];
    base
}

#[test]
fn the_list_is_sorted() {
    assert!(FORMS.is_sorted() && base("bought") == "buy");
}

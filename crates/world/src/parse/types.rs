//! Turning a type annotation, in any of the languages, into an outline's expression.

use super::{MAX_TEXT_BYTES, external, unknown};

/// Generic types that are treated as their first argument.
const WRAPPERS: &str = "Optional Union Final ClassVar Annotated Awaitable Option Result Box Arc Rc Cow Pin Mutex MutexGuard \
    RwLock RefCell LazyLock Promise Readonly Partial Required NonNullable";
/// Generic types that hold many of their first argument.
const COLLECTIONS: &str = "list List set Set frozenset Sequence MutableSequence Iterable Iterator Generator Collection deque Deque \
    Vec VecDeque BTreeSet HashSet IntoIterator Array ReadonlyArray";

/// Words before a type that make no difference to its members.
const MODIFIERS: [&str; 7] = ["&", "mut ", "dyn ", "impl ", "readonly ", "Item = ", "Item="];

/// Whether `word` is in `list`, whose words are separated by spaces.
pub(crate) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|other| other == word)
}

/// Splits `text` at each of the `separators` that is outside all brackets.
fn split_outside_brackets<'a>(text: &'a str, separators: &'a str) -> impl Iterator<Item = &'a str> {
    let mut depth = 0_i32;
    text.split(move |c| {
        match c {
            '[' | '<' | '(' | '{' => depth += 1,
            ']' | '>' | ')' | '}' => depth -= 1,
            _ => {}
        }
        depth == 0 && separators.contains(c)
    })
}

/// The text between `open` and `close`, if `text` starts and ends with them.
fn between(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// The first type in a union or a list that is neither null nor a lifetime.
fn first_type(text: &str) -> Option<&str> {
    let is_type = |part: &&str| {
        let is_null = ["", "None", "null", "undefined"].contains(part);
        let is_lifetime = part.starts_with('\'') && !part.ends_with('\'');
        !is_null && !is_lifetime
    };
    split_outside_brackets(text, "|+,;").map(str::trim).find(is_type)
}

fn without_modifiers(mut text: &str) -> &str {
    while let Some(rest) = MODIFIERS.iter().find_map(|modifier| text.strip_prefix(modifier)) {
        text = rest.trim_start();
        // Skip the lifetime in `&'a T`.
        if text.starts_with('\'')
            && let Some((_lifetime, after)) = text.split_once(' ')
        {
            text = after;
        }
    }
    text
}

/// The expression for a value of the type `text`.
pub(super) fn value_of(text: &str) -> String {
    let text = text.trim_matches([':', ' ', '"']);
    if text.len() > MAX_TEXT_BYTES {
        return unknown();
    }
    let is_function = text.contains("=>") || (text.contains("->") && !text.contains('<'));
    if is_function {
        return external();
    }
    // Python may quote a whole annotation, and also any type in it.
    let text = between(text, '\'', '\'').unwrap_or(text);
    let Some(text) = first_type(text) else { return external() };
    let text = without_modifiers(text);
    if let Some(quoted) = between(text, '"', '"').or(between(text, '\'', '\'')) {
        return value_of(quoted);
    }
    if let Some(element) = text.strip_suffix("[]").or(between(text, '[', ']')) {
        return value_of(element) + " *";
    }
    value_of_named(text)
}

/// Like [`value_of`], for a path that may have generic arguments.
fn value_of_named(text: &str) -> String {
    let (path, rest) = text.split_once(['[', '<']).unwrap_or((text, ""));
    let path = path.trim().replace("::", " ").replace('.', " ");
    let is_path = path.chars().all(|c| c.is_alphanumeric() || "_$ ".contains(c));
    if path.is_empty() || !is_path {
        return external();
    }
    // Drop the closing bracket.
    let arguments = rest.get(..rest.len().saturating_sub(1)).unwrap_or_default();
    let is_generic = !arguments.is_empty();
    match path.rsplit(' ').next().unwrap_or_default() {
        "Any" | "any" | "object" | "unknown" | "_" => unknown(),
        "Self" | "this" => "@ :".to_owned(),
        "Type" | "type" if is_generic => class_of(arguments),
        name if is_generic && is_among(name, WRAPPERS) => value_of(arguments),
        name if is_generic && is_among(name, COLLECTIONS) => value_of(arguments) + " *",
        _ => path.trim_start().to_owned() + " :",
    }
}

/// The expression for the type `text` itself.
pub(super) fn class_of(text: &str) -> String {
    value_of(text).trim_end_matches(" :").to_owned()
}

#[test]
fn a_type_is_read_through_its_wrappers() {
    for (text, value) in [
        ("Optional[\"rich.Console\"]", "rich Console :"),
        ("'None | Text'", "Text :"),
        ("&'a mut Writer<'_>", "Writer :"),
        ("Result<Vec<Self>, Error>", "@ : *"),
        ("impl Iterator<Item = &'a Row> + 'a", "Row : *"),
        ("MutexGuard<'_, Node>", "Node :"),
        (": readonly Task[] | undefined", "Task : *"),
        ("(a: A) => B", "!"),
    ] {
        assert_eq!(value_of(text), value, "{text}");
    }
}

//! What one version of one source file declares and calls. It holds names, and none of the code.
//!
//! An outline records each value as an *expression*: a head and then steps, separated by spaces.
//! For example, `self.rows[0].save()` becomes `@ : rows [] save ()`.
//!
//! | head | meaning |
//! |---|---|
//! | `name` | whatever that name means in its scope |
//! | `#3` | this file's symbol 3 |
//! | `<path` | an imported module |
//! | `</name` | the file of a Rust module |
//! | `@` | the enclosing class |
//! | `^` | the bases of the enclosing class |
//! | `!` | something from outside the project |
//! | `?` | something unknown |
//!
//! | step | result |
//! |---|---|
//! | `name` | the member of that name |
//! | `()` | the result of a call |
//! | `[]` | an element of a collection |
//! | `:` | an instance of a class |
//! | `*` | a collection of such instances |
//! | `\|0` | the first argument that a function passes to its closure |

use meshnode_proto::{AnyRule, Dice, Header, Kind, Rule, cbor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

/// The size of the largest outline, before or after compression.
const MAX_BYTES: usize = 8 << 20;
const ZSTD_LEVEL: i32 = 1;

/// The expression for a value that cannot be worked out.
pub(crate) const UNKNOWN: &str = "?";
/// The expression for a value from outside the project, such as a literal.
pub(crate) const EXTERNAL: &str = "!";

/// What a file is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// Python.
    Python,
    /// Rust.
    Rust,
    /// TypeScript.
    TypeScript,
    /// TypeScript with JSX.
    Tsx,
    /// JavaScript.
    JavaScript,
    /// A `Cargo.toml`. Its only symbol has the name of its crate.
    Cargo,
    /// A `package.json`. Its only symbol has the name of its package.
    Npm,
}

impl Language {
    /// The language of the file at `path`, judged by its name.
    pub(crate) fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        let (_, extension) = name.rsplit_once('.')?;
        Some(match (name, extension.to_lowercase().as_str()) {
            ("Cargo.toml", _) => Self::Cargo,
            ("package.json", _) => Self::Npm,
            (_, "py" | "pyw") => Self::Python,
            (_, "rs") => Self::Rust,
            (_, "ts" | "mts" | "cts") => Self::TypeScript,
            (_, "tsx") => Self::Tsx,
            (_, "js" | "jsx" | "mjs" | "cjs") => Self::JavaScript,
            _ => return None,
        })
    }

    /// Whether it is code, and not a manifest.
    pub fn is_code(self) -> bool {
        !matches!(self, Self::Cargo | Self::Npm)
    }

    /// One language that stands for all those that can call each other.
    pub(crate) fn family(self) -> Self {
        if matches!(self, Self::Tsx | Self::JavaScript) { Self::TypeScript } else { self }
    }
}

/// What a symbol is.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    /// A file, or a module inside one.
    Module,
    /// A class, struct, enum, trait, interface or object with methods.
    Class,
    /// An `impl` block. Its first base is its type.
    Impl,
    /// A function.
    Function,
    /// A function whose first parameter is the instance that it is called on.
    Method,
    /// A function that is called by reading it, like a field.
    Property,
}

impl Sort {
    /// Whether this is a function, a method or a property.
    pub(crate) fn is_function(self) -> bool {
        matches!(self, Self::Function | Self::Method | Self::Property)
    }
}

/// One parameter of a function.
#[derive(Debug, Clone, Serialize_tuple, Deserialize_tuple)]
pub struct Parameter {
    /// Its name, which is empty for Rust's `self`.
    pub(crate) name: String,
    /// Any of [`OPTIONAL`], [`BY_NAME_ONLY`] and [`REST`].
    pub(crate) flags: u8,
}

/// A call may leave the parameter out.
pub(crate) const OPTIONAL: u8 = 1;
/// The parameter cannot be given by position.
pub(crate) const BY_NAME_ONLY: u8 = 2;
/// The parameter takes all further positional arguments or, with [`BY_NAME_ONLY`], all further named ones.
pub(crate) const REST: u8 = 4;

/// Something that is declared.
#[derive(Debug, Clone, Serialize_tuple, Deserialize_tuple)]
pub struct Symbol {
    /// Its own name.
    pub name: String,
    /// The index of the symbol that it is in, which comes before it. Symbol 0 is the file.
    pub parent: u32,
    /// What it is.
    pub sort: Sort,
    /// Its first and last lines, from 1.
    pub lines: [u32; 2],
    /// One more than its branches, loops, handlers, assertions and boolean operators.
    pub complexity: u32,
    /// A hash of its text, without the symbols in it.
    pub digest: u32,
    /// Whether it is marked as a test.
    pub is_test: bool,
    /// Its parameters, if its calls must fit them.
    pub parameters: Option<Vec<Parameter>>,
    /// The expression for its result, or an empty string.
    pub(crate) returns: String,
    /// The expressions for what it extends or implements.
    pub(crate) bases: Vec<String>,
}

/// A name and its value. The name `*` imports every name of the module that is its value.
#[derive(Debug, Clone, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct Binding {
    /// The symbol that has the name.
    pub owner: u32,
    pub name: String,
    /// An expression.
    pub value: String,
    /// The symbol that the value is written in.
    pub scope: u32,
    /// The first byte at which the name has this value, and the byte at which that ends.
    pub reach: [u32; 2],
    /// Whether it is in a branch or a loop, or imports only types.
    pub is_conditional: bool,
}

/// The arguments of a call.
#[derive(Debug, Clone, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct Arguments {
    /// How many are given by position.
    pub positional: u8,
    /// The names of the arguments that are given by name.
    pub named: Vec<String>,
}

impl Arguments {
    /// Returns `None` if there are too many to record.
    pub fn new(positional: usize, named: Vec<String>) -> Option<Self> {
        Some(Self { positional: positional.try_into().ok()?, named })
    }
}

/// One call.
#[derive(Debug, Clone, Serialize_tuple, Deserialize_tuple)]
pub struct Call {
    /// The symbol that it is in.
    pub from: u32,
    /// The expression for what is called.
    pub(crate) callee: String,
    /// The offset of its callee's name.
    pub(crate) byte: u32,
    /// The line of its callee's name.
    pub line: u32,
    /// Its arguments, if they can be counted.
    pub(crate) arguments: Option<Arguments>,
    /// Whether it is in a branch or a loop.
    pub is_conditional: bool,
}

impl Call {
    /// The name that is called.
    pub fn name(&self) -> &str {
        self.callee.rsplit(' ').next().unwrap_or_default()
    }
}

/// One version of one file.
#[derive(Debug, Clone, Serialize_tuple, Deserialize_tuple)]
pub struct Outline {
    /// What it is written in.
    pub language: Language,
    /// The line of its first syntax error.
    pub error: Option<u32>,
    /// What it declares, in order.
    pub symbols: Vec<Symbol>,
    /// The names that it binds, in order of owner and name.
    pub(crate) bindings: Vec<Binding>,
    /// What it calls.
    pub calls: Vec<Call>,
}

impl Outline {
    /// Whether every index names a symbol, and parents come before their children.
    /// An outline may come from another device, and the graph indexes it without further checks.
    fn is_sound(&self) -> bool {
        let exists = |index: u32| (index as usize) < self.symbols.len();
        // The file is its own parent.
        let follows_parent =
            |(index, symbol): (usize, &Symbol)| (symbol.parent as usize) < index.max(1);
        !self.symbols.is_empty()
            && self.symbols.iter().enumerate().all(follows_parent)
            && self.bindings.iter().all(|binding| exists(binding.owner) && exists(binding.scope))
            && self.calls.iter().all(|call| exists(call.from))
    }

    /// The index of the innermost symbol that contains `line`.
    pub(crate) fn symbol_at(&self, line: u32) -> u32 {
        // Take the last symbol that starts by that line, and go outward until one has not yet ended.
        let started = self.symbols.partition_point(|symbol| symbol.lines[0] <= line);
        let mut index = started.saturating_sub(1);
        while index > 0 && self.symbols[index].lines[1] < line {
            index = self.symbols[index].parent as usize;
        }
        index as u32
    }

    /// Compresses the outline for the log. Returns `None` if it is too large.
    pub fn pack(&self) -> Option<Packed> {
        let bytes = cbor::encode(self);
        if bytes.len() > MAX_BYTES {
            return None;
        }
        let compressed = zstd::bulk::compress(&bytes, ZSTD_LEVEL).ok()?;
        Some(Packed { outline: compressed.into() })
    }
}

/// An [`Outline`]'s entity, and the payload that makes it. Its id follows from the file's text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Packed {
    outline: ByteBuf,
}

impl Packed {
    /// Decompresses the outline. Returns `None` if the bytes are not a valid one.
    pub fn unpack(&self) -> Option<Outline> {
        let size = zstd::zstd_safe::get_frame_content_size(&self.outline).ok()??;
        let bytes = zstd::bulk::decompress(&self.outline, MAX_BYTES.min(size as usize)).ok()?;
        cbor::decode_own(&bytes).ok().filter(Outline::is_sound)
    }
}

impl Kind for Packed {
    const NAME: &'static str = "outline";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>()]
    }
}

impl Rule for Packed {
    type State = Self;
    const NAME: &'static str = "outline.record";

    fn apply(self, state: Option<Self>, _: &Header) -> Option<Self> {
        (state.is_none() && self.outline.len() <= MAX_BYTES).then_some(self)
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        Self { outline: dice.word().into_bytes().into() }
    }
}

#[test]
fn parameters_and_arguments_are_stored_as_arrays() {
    let parameter = Parameter { name: "x".to_owned(), flags: REST };
    assert_eq!(cbor::encode(&parameter), cbor::encode(&("x", 4_u8)));
    let arguments = Arguments { positional: 2, named: vec!["x".to_owned()] };
    assert_eq!(cbor::encode(&arguments), cbor::encode(&(2_u8, vec!["x"])));
}

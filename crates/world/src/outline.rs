//! What one version of one source file declares and calls. It holds names, and none of the code.
//!
//! An expression is a head and then steps, with spaces between:
//!
//! | head | is | step | gives |
//! |---|---|---|---|
//! | `name` | what that means in its scope | `name` | that member |
//! | `#3` | this file's symbol 3 | `()` | the result of a call |
//! | `<path` | an imported module | `[]` | an element |
//! | `@`, `^` | the enclosing class, and its base | `:` | an instance of a class |
//! | `</name` | a Rust module's file | `\|0` | what a function first gives its closure |
//! | `!`, `?` | what is not the project's, and what is not known | `*` | a collection of instances |

use meshnode_proto::{Header, cbor};
use meshnode_store::{AnyRule, Dice, Kind, Rule};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

const MAX_BYTES: usize = 8 << 20;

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
    /// A `package.json`, likewise.
    Npm,
}

impl Language {
    /// That of the file at `path`.
    pub(crate) fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        Some(match (name, &*name.rsplit_once('.')?.1.to_lowercase()) {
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
        self < Self::Cargo
    }

    /// The same for all that can call each other.
    pub(crate) fn family(self) -> Self {
        if matches!(self, Self::Tsx | Self::JavaScript) { Self::TypeScript } else { self }
    }
}

/// What a symbol is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// One whose first parameter is the instance that it is called on.
    Method,
    /// One that is called by reading it.
    Property,
}

/// One parameter: its name, and its flags.
pub type Parameter = (String, u8);
pub(crate) const OPTIONAL: u8 = 1;
pub(crate) const BY_NAME_ONLY: u8 = 2;
/// It takes all further arguments, or with [`BY_NAME_ONLY`] all further named ones.
pub(crate) const REST: u8 = 4;

/// Something that is declared.
#[derive(Debug, Clone, Serialize_tuple, Deserialize_tuple)]
pub struct Symbol {
    /// Its own name.
    pub name: String,
    /// The symbol that it is in, which comes before it. The first is the file.
    pub parent: u32,
    /// What it is.
    pub sort: Sort,
    /// Its first and last lines, from 1.
    pub lines: [u32; 2],
    /// One more than its branches, loops, handlers, assertions and boolean operators.
    pub complexity: u32,
    /// Differs whenever its text does, apart from the symbols in it.
    pub digest: u32,
    /// Whether it is marked as a test.
    pub is_test: bool,
    /// Its parameters, if its calls must fit them.
    pub takes: Option<Vec<Parameter>>,
    pub(crate) gives: String,
    pub(crate) bases: Vec<String>,
}

/// A name and its value. The name `*` imports all of its value's.
#[derive(Debug, Clone, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct Binding {
    /// The symbol that has the name.
    pub owner: u32,
    pub name: String,
    pub value: String,
    /// The symbol that the value is written in.
    pub scope: u32,
    /// The bytes in which it holds.
    pub reach: [u32; 2],
    pub is_conditional: bool,
}

/// One call.
#[derive(Debug, Clone, Serialize_tuple, Deserialize_tuple)]
pub struct Call {
    /// The symbol that it is in.
    pub from: u32,
    pub(crate) callee: String,
    pub(crate) byte: u32,
    /// The line of its callee's name.
    pub line: u32,
    /// How many arguments it gives in order, and which by name, if that can be told.
    pub(crate) gives: Option<(u8, Vec<String>)>,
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
    /// In order of owner and name.
    pub(crate) bindings: Vec<Binding>,
    /// What it calls.
    pub calls: Vec<Call>,
}

impl Outline {
    /// Whether all that points to a symbol has one.
    fn is_sound(&self) -> bool {
        let mut places = self
            .bindings
            .iter()
            .flat_map(|it| [it.owner, it.scope])
            .chain(self.calls.iter().map(|it| it.from));
        let is_nested =
            self.symbols.iter().enumerate().all(|(place, it)| (it.parent as usize) < place.max(1));
        is_nested
            && !self.symbols.is_empty()
            && places.all(|place| (place as usize) < self.symbols.len())
    }

    /// The innermost symbol that has `line`.
    pub(crate) fn symbol_at(&self, line: u32) -> u32 {
        let mut place = self.symbols.partition_point(|it| it.lines[0] <= line).saturating_sub(1);
        while place > 0 && self.symbols[place].lines[1] < line {
            place = self.symbols[place].parent as usize;
        }
        place as u32
    }

    /// As the log keeps it, unless it is too large.
    pub fn pack(&self) -> Option<Packed> {
        let bytes = Some(cbor::encode(self)).filter(|bytes| bytes.len() <= MAX_BYTES)?;
        Some(Packed { outline: zstd::bulk::compress(&bytes, 1).ok()?.into() })
    }
}

/// An [`Outline`]'s entity, and the payload that makes it. Its id follows from the file's text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Packed {
    outline: ByteBuf,
}

impl Packed {
    /// The outline, if it is one.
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

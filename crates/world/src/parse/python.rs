//! Outlining Python.

use tree_sitter::Node;

use super::{
    Builder, Context, MAX_EXPRESSION_DEPTH, children, external, field, field_children,
    parent_of_kind,
    types::{is_among, value_of},
    unknown,
};
use crate::outline::{Arguments, BY_NAME_ONLY, OPTIONAL, Parameter, REST, Sort};

/// The kinds of node that are names in a pattern.
const NAME_KINDS: [&str; 1] = ["identifier"];
/// Decorators that leave a function's parameters as they are.
const TRANSPARENT_DECORATORS: &str =
    "staticmethod classmethod abstractmethod override final lru_cache cache contextmanager";
/// A class decorator with one of these words in its text generates a constructor.
const CONSTRUCTOR_DECORATORS: [&str; 3] = ["dataclass", "define", "attr"];

/// What a method's first parameter is given.
#[derive(Clone, Copy, PartialEq)]
enum Receiver {
    Instance,
    Class,
}

/// Records one node. See [`super::Visit`].
pub(super) fn visit(builder: &mut Builder, node: Node, at: Context) -> Option<Context> {
    match node.kind() {
        "identifier" | "comment" | "string_content" => return None,
        "function_definition" => return function(builder, node, at),
        "class_definition" => return Some(class(builder, node, at)),
        "for_statement" | "for_in_clause" => return for_loop(builder, node, at),
        "import_statement" | "import_from_statement" => import(builder, node, at),
        "assignment" | "named_expression" => assignment(builder, node, at)?,
        "as_pattern" => as_pattern(builder, node, at)?,
        "call" => call(builder, node, at)?,
        "lambda" => {
            if let Some(parameters) = field(node, "parameters") {
                builder.shadow(parameters, &NAME_KINDS, node.start_byte(), at.until_end_of(node));
            }
        }
        "return_statement" => {
            for value in children(node) {
                builder.infer_result(expression(builder, value), at);
            }
        }
        "if_statement"
        | "elif_clause"
        | "while_statement"
        | "except_clause"
        | "conditional_expression"
        | "if_clause"
        | "boolean_operator"
        | "case_clause" => return Some(builder.branch(at)),
        // An assertion adds to the complexity, but the calls in it always run.
        "assert_statement" => {
            builder.branch(at);
        }
        _ => {}
    }
    Some(at)
}

/// The value of `node`, as an outline's expression.
fn expression(builder: &Builder, node: Node) -> String {
    nested_expression(builder, node, 0)
}

fn nested_expression(builder: &Builder, node: Node, depth: u32) -> String {
    let inner = |child: Option<Node>| match child {
        Some(child) if depth < MAX_EXPRESSION_DEPTH => nested_expression(builder, child, depth + 1),
        _ => unknown(),
    };
    let first_argument = || field_children(node, "arguments").first().copied();
    match node.kind() {
        "identifier" => builder.text(node).to_owned(),
        "attribute" => {
            format!("{} {}", inner(field(node, "object")), builder.field_text(node, "attribute"))
        }
        "call" => match builder.field_text(node, "function") {
            "super" => "^".to_owned(),
            "cast" | "typing.cast" | "t.cast" => {
                first_argument().map_or_else(unknown, |target| value_of(builder.text(target)))
            }
            // These return a collection of their argument's elements.
            "list" | "sorted" | "reversed" | "iter" | "tuple" => inner(first_argument()) + " [] *",
            _ => inner(field(node, "function")) + " ()",
        },
        "subscript" => inner(field(node, "value")) + " []",
        "await" | "parenthesized_expression" => inner(children(node).first().copied()),
        "boolean_operator" | "conditional_expression" => inner(alternatives(node).last().copied()),
        "string"
        | "concatenated_string"
        | "integer"
        | "float"
        | "true"
        | "false"
        | "none"
        | "list"
        | "dictionary"
        | "set"
        | "tuple"
        | "list_comprehension"
        | "dictionary_comprehension"
        | "set_comprehension" => external(),
        _ => unknown(),
    }
}

/// The values that `node` may have, other than `None`. The leftmost comes last, since the last binding wins.
fn alternatives(node: Node) -> Vec<Node> {
    let mut values = match (node.kind(), &children(node)[..]) {
        ("boolean_operator", &[left, right]) | ("conditional_expression", &[left, _, right]) => {
            vec![right, left]
        }
        ("parenthesized_expression", &[only]) if only.kind() != node.kind() => alternatives(only),
        _ => vec![node],
    };
    values.retain(|value| value.kind() != "none");
    values
}

/// Binds `target` to `value`. A target such as `self.name` becomes a member of the class.
fn assign(builder: &mut Builder, target: Node, value: String, from: usize, at: Context) {
    match (target.kind(), builder.class_of(at.scope)) {
        ("identifier", _) => builder.bind(builder.text(target), value, from, at),
        ("attribute", Some(class)) if builder.field_text(target, "object") == "self" => {
            builder.bind_in(class, builder.field_text(target, "attribute"), value, from, at)
        }
        _ => builder.shadow(target, &NAME_KINDS, from, at),
    }
}

fn assignment(builder: &mut Builder, node: Node, at: Context) -> Option<()> {
    let target = field(node, "left").or(field(node, "name"))?;
    if let Some(value) = field(node, "right").or(field(node, "value")) {
        for alternative in alternatives(value) {
            assign(builder, target, expression(builder, alternative), node.end_byte(), at);
        }
    }
    // The annotation is bound last, so that it wins. But `Callable` says less than the function itself.
    if let Some(annotation) = field(node, "type")
        && !builder.text(annotation).contains("Callable")
    {
        assign(builder, target, value_of(builder.text(annotation)), node.end_byte(), at);
    }
    Some(())
}

/// Binds the variable of a `for` statement, or of a comprehension's `for` clause.
fn for_loop(builder: &mut Builder, node: Node, at: Context) -> Option<Context> {
    let iterable = field(node, "right")?;
    let target = field(node, "left")?;
    let element = expression(builder, iterable) + " []";
    if node.kind() == "for_statement" {
        assign(builder, target, element, iterable.end_byte(), at);
        return Some(builder.branch(at));
    }
    // A comprehension uses its variable before the clause, and the clause itself always runs.
    let comprehension = node.parent()?;
    assign(builder, target, element, comprehension.start_byte(), at.until_end_of(comprehension));
    builder.branch(at);
    Some(at)
}

/// Binds the name in `with … as name` or `except … as name`.
fn as_pattern(builder: &mut Builder, node: Node, at: Context) -> Option<()> {
    let steps = if node.parent()?.kind() == "with_item" { " __enter__ ()" } else { " :" };
    if let Some(target) = field(node, "alias").and_then(|alias| alias.named_child(0)) {
        let value = expression(builder, node.named_child(0)?) + steps;
        assign(builder, target, value, node.end_byte(), at);
    }
    Some(())
}

fn call(builder: &mut Builder, node: Node, at: Context) -> Option<()> {
    let callee = field(node, "function")?;
    let list = field(node, "arguments")?;
    // In `f(x for x in xs)`, the generator takes the place of the list.
    let given = if list.kind() == "argument_list" { children(list) } else { vec![list] };
    let named: Vec<String> = given
        .iter()
        .filter(|argument| argument.kind() == "keyword_argument")
        .map(|argument| builder.field_text(*argument, "name").to_owned())
        .collect();
    let has_splat = given.iter().any(|argument| argument.kind().ends_with("_splat"));
    let arguments = if has_splat { None } else { Arguments::new(given.len() - named.len(), named) };
    let name = field(callee, "attribute").unwrap_or(callee);
    builder.call(expression(builder, callee), name, arguments, at);
    Some(())
}

fn decorators(definition: Node) -> Vec<Node> {
    let decorated = parent_of_kind(definition, "decorated_definition");
    let mut parts = decorated.map(children).unwrap_or_default();
    parts.retain(|part| part.kind() == "decorator");
    parts
}

/// The last word of a decorator's path: `cache` for `@functools.cache(1)`.
fn decorator_name(text: &str) -> Option<&str> {
    let path = text.split('(').next()?;
    path.rsplit(['.', '@']).next()
}

/// Counts the decorators of `definition` as its own text, and each bare one as a call that it makes.
fn decorate(builder: &mut Builder, definition: Node, inside: Context) {
    let Some(decorated) = parent_of_kind(definition, "decorated_definition") else { return };
    builder.ranges[inside.scope as usize].start = decorated.start_byte();
    for decorator in decorators(definition) {
        let Some(applied) = decorator.named_child(0) else { continue };
        // The walk finds a decorator with arguments by itself, as an ordinary call.
        if applied.kind() != "call" {
            builder.call(expression(builder, applied), applied, None, inside);
        }
        if definition.kind() == "class_definition"
            && CONSTRUCTOR_DECORATORS.iter().any(|name| builder.text(applied).contains(name))
        {
            builder.bind("__init__", external(), 0, inside);
        }
    }
}

fn class(builder: &mut Builder, node: Node, at: Context) -> Context {
    // A generic base, `Base[T]`, looks like an element of `Base`.
    let bases = field_children(node, "superclasses")
        .into_iter()
        .filter(|base| base.kind() != "keyword_argument")
        .map(|base| expression(builder, base).trim_end_matches(" []").to_owned())
        .collect();
    let inside = builder.declare(node, builder.field_text(node, "name"), Sort::Class, at);
    builder.symbol(inside.scope).bases = bases;
    decorate(builder, node, inside);
    inside
}

fn function(builder: &mut Builder, node: Node, at: Context) -> Option<Context> {
    let decorator_names: Vec<&str> = decorators(node)
        .into_iter()
        .filter_map(|decorator| decorator_name(builder.text(decorator)))
        .collect();
    let has = |decorator| decorator_names.contains(&decorator);
    // An overload is followed by the function itself.
    if has("overload") {
        return None;
    }
    let name = builder.field_text(node, "name");
    let receiver = if !builder.is_in_class(at) || has("staticmethod") {
        None
    } else if has("classmethod") || name == "__new__" {
        Some(Receiver::Class)
    } else {
        Some(Receiver::Instance)
    };
    let sort = if has("property") || has("cached_property") || has("setter") {
        Sort::Property
    } else if receiver == Some(Receiver::Instance) {
        Sort::Method
    } else {
        Sort::Function
    };

    let inside = builder.declare(node, name, sort, at);
    decorate(builder, node, inside);
    let parameters = bind_parameters(builder, field(node, "parameters")?, receiver, inside);
    if let Some(annotation) = field(node, "return_type") {
        builder.symbol(inside.scope).returns = value_of(builder.text(annotation));
    }

    // An enum is called with a value, and not with what its constructor takes.
    let is_enum = |base: &String| base.ends_with("Enum") || base.ends_with("Flag");
    let constructs_enum = name == "__init__" && builder.symbol(at.scope).bases.iter().any(is_enum);
    let keeps_signature = decorator_names.iter().all(|name| is_among(name, TRANSPARENT_DECORATORS));
    if keeps_signature && !constructs_enum {
        builder.symbol(inside.scope).parameters = Some(parameters);
    }
    Some(inside)
}

/// Binds each parameter in `list`, and returns those that a call must fit.
fn bind_parameters(
    builder: &mut Builder,
    list: Node,
    receiver: Option<Receiver>,
    inside: Context,
) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    // After `*` or `*args`, every parameter has the flag `BY_NAME_ONLY`.
    let mut common_flags = 0;
    for (index, parameter) in children(list).into_iter().enumerate() {
        let pattern = match field(parameter, "name") {
            Some(name) => name,
            None if parameter.kind() == "typed_parameter" => {
                parameter.named_child(0).unwrap_or(parameter)
            }
            None => parameter,
        };
        let name = builder.text(pattern).trim_start_matches('*');
        let annotation = field(parameter, "type");
        let mut value = annotation.map_or_else(unknown, |node| value_of(builder.text(node)));
        let flags = match pattern.kind() {
            "positional_separator" => continue,
            "keyword_separator" => {
                common_flags = BY_NAME_ONLY;
                continue;
            }
            "list_splat_pattern" => {
                common_flags = BY_NAME_ONLY;
                value += " *";
                REST | OPTIONAL
            }
            "dictionary_splat_pattern" => {
                value = external();
                REST | OPTIONAL | BY_NAME_ONLY
            }
            _ if field(parameter, "value").is_some() => common_flags | OPTIONAL,
            _ => common_flags,
        };
        let receives = if index == 0 && flags & REST == 0 { receiver } else { None };
        let value = match receives {
            Some(Receiver::Class) => "@".to_owned(),
            Some(Receiver::Instance) => "@ :".to_owned(),
            None => value,
        };
        builder.bind(name, value, 0, inside);
        // No caller writes `cls`, whereas `Class.method(instance)` does write `self`.
        if receives != Some(Receiver::Class) {
            parameters.push(Parameter { name: name.to_owned(), flags });
        }
    }
    parameters
}

fn import(builder: &mut Builder, node: Node, at: Context) {
    let module = field(node, "module_name").map(|name| builder.text(name).replace(' ', ""));
    // In `from module import …`, the first child is the module.
    for item in children(node).into_iter().skip(usize::from(module.is_some())) {
        let path = builder.text(field(item, "name").unwrap_or(item));
        let alias = field(item, "alias").map(|alias| builder.text(alias));
        match (&module, alias) {
            (Some(module), _) if path == "*" => builder.bind("*", format!("<{module}"), 0, at),
            (Some(module), _) => {
                builder.bind(alias.unwrap_or(path), format!("<{module} {path}"), 0, at)
            }
            (None, Some(alias)) => builder.bind(alias, format!("<{path}"), 0, at),
            // `import a.b` binds only `a`.
            (None, None) => {
                let package = path.split('.').next().unwrap_or_default();
                builder.bind(package, format!("<{package}"), 0, at);
            }
        }
    }
}

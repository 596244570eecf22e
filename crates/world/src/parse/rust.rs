//! Outlining Rust.

use tree_sitter::Node;

use super::{
    Builder, Context, MAX_EXPRESSION_DEPTH, MAX_PARAMETER_CHARS, MAX_TEXT_BYTES, children,
    external, field, field_children,
    types::{class_of, value_of},
    unknown,
};
use crate::outline::{Arguments, Parameter, Sort};

/// The kinds of node that are names in a pattern.
const NAME_KINDS: [&str; 2] = ["identifier", "shorthand_field_identifier"];

/// Records one node. See [`super::Visit`].
pub(super) fn visit(builder: &mut Builder, node: Node, at: Context) -> Option<Context> {
    let block = at.until_end_of(node);
    match node.kind() {
        "identifier"
        | "line_comment"
        | "string_literal"
        | "attribute_item"
        | "inner_attribute_item"
        | "macro_definition" => return None,
        "function_item" | "function_signature_item" => return function(builder, node, at),
        "mod_item" => return Some(module(builder, node, at)),
        "struct_item" | "enum_item" | "union_item" | "trait_item" => {
            return Some(type_definition(builder, node, at));
        }
        "impl_item" => return Some(impl_block(builder, node, at)),
        "field_declaration" | "const_item" | "static_item" => {
            let value = instance_of_type(builder.field_text(node, "type"));
            builder.bind(builder.field_text(node, "name"), value, 0, at);
        }
        "ordered_field_declaration_list" => {
            let types = children(node).into_iter().filter(|part| part.kind().contains("type"));
            for (index, field_type) in types.enumerate() {
                builder.bind(&index.to_string(), instance_of_type(builder.text(field_type)), 0, at);
            }
        }
        "enum_variant" => {
            builder.bind(builder.field_text(node, "name"), "@".to_owned(), 0, at);
            return None;
        }
        "type_item" => {
            let value = type_itself(builder.field_text(node, "type"));
            builder.bind(builder.field_text(node, "name"), value, 0, at);
        }
        "type_parameter" => {
            let bounds = field(node, "bounds");
            let value = bounds.map_or_else(unknown, |bounds| type_itself(builder.text(bounds)));
            builder.bind(builder.field_text(node, "name"), value, 0, at);
        }
        // A type such as `impl Fn(Row)` says what the function passes to its closure.
        "function_type" => {
            for (index, passed) in children(field(node, "parameters")?).into_iter().enumerate() {
                builder.bind(&format!("|{index}"), instance_of_type(builder.text(passed)), 0, at);
            }
        }
        "use_declaration" => import(builder, field(node, "argument")?, at),
        "block" => return Some(block),
        "let_declaration" | "let_condition" => let_binding(builder, node, at)?,
        "for_expression" => {
            let iterable = field(node, "value")?;
            let element = expression(builder, iterable) + " []";
            assign(builder, field(node, "pattern")?, element, iterable.end_byte(), block);
            return Some(builder.branch(at));
        }
        "closure_expression" => return closure(builder, node, block),
        "match_arm" => return match_arm(builder, node, at),
        "call_expression" => call(builder, node, at)?,
        "token_tree" => calls_in_macro(builder, node, at),
        "if_expression" | "while_expression" => return Some(builder.branch(block)),
        "loop_expression" => return Some(builder.branch(at)),
        "binary_expression" if ["&&", "||"].contains(&builder.field_text(node, "operator")) => {
            return Some(builder.branch(at));
        }
        _ => {}
    }
    Some(at)
}

/// The first word of a path, as the head of an expression.
fn head(word: &str) -> String {
    match word {
        "crate" | "super" => format!("<{word}"),
        "Self" => "@".to_owned(),
        _ => word.to_owned(),
    }
}

/// Passes the first word of `expression` through [`head`].
fn with_head(expression: &str) -> String {
    match expression.split_once(' ') {
        Some((first, rest)) => format!("{} {rest}", head(first)),
        None => head(expression),
    }
}

/// The expression for a value of the type `text`.
fn instance_of_type(text: &str) -> String {
    with_head(&value_of(text))
}

/// The expression for the type `text` itself.
fn type_itself(text: &str) -> String {
    with_head(&class_of(text))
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
    match node.kind() {
        "identifier" | "type_identifier" | "crate" | "super" => head(builder.text(node)),
        "self" => "@ :".to_owned(),
        "scoped_identifier" | "scoped_type_identifier" => {
            let path = match field(node, "path") {
                // A path that starts with `::` is in another crate.
                None => external(),
                Some(path) if path.kind() == "self" => "<self".to_owned(),
                path => inner(path),
            };
            format!("{path} {}", builder.field_text(node, "name"))
        }
        "field_expression" => {
            format!("{} {}", inner(field(node, "value")), builder.field_text(node, "field"))
        }
        "call_expression" => inner(field(node, "function")) + " ()",
        "generic_function" => inner(field(node, "function")),
        "generic_type" | "generic_type_with_turbofish" => inner(field(node, "type")),
        "struct_expression" => inner(field(node, "name")) + " :",
        "index_expression" => inner(node.named_child(0)) + " []",
        "array_expression" => inner(children(node).first().copied()) + " *",
        "try_expression"
        | "await_expression"
        | "reference_expression"
        | "parenthesized_expression"
        | "unary_expression" => inner(children(node).pop()),
        "macro_invocation" | "range_expression" => external(),
        kind if kind.ends_with("literal") => external(),
        _ => unknown(),
    }
}

/// The name in `pattern` that stands for the whole value: `x` in `mut x`, `&x`, `Some(x)` or `Ok(x)`.
fn wrapped_name<'t>(builder: &Builder, pattern: Node<'t>) -> Option<Node<'t>> {
    let name = match (pattern.kind(), &children(pattern)[..]) {
        ("mut_pattern" | "reference_pattern" | "ref_pattern", &[.., name]) => name,
        ("tuple_struct_pattern", &[variant, name])
            if ["Some", "Ok"].contains(&builder.text(variant)) =>
        {
            name
        }
        _ => return None,
    };
    (name.kind() == "identifier").then_some(name)
}

/// Binds the name in `pattern` to `value`. The names in a more complex pattern become unknown.
fn assign(builder: &mut Builder, pattern: Node, value: String, from: usize, at: Context) {
    if pattern.kind() == "identifier" {
        let name = builder.text(pattern);
        // A capital marks a constant or a variant, which binds nothing.
        if !name.starts_with(char::is_uppercase) {
            builder.bind(name, value, from, at);
        }
    } else if let Some(name) = wrapped_name(builder, pattern) {
        builder.bind(builder.text(name), value, from, at);
    } else {
        builder.shadow(pattern, &NAME_KINDS, from, at);
    }
}

/// Binds a tuple pattern to a tuple expression, part by part. It returns whether they are such a pair.
fn assign_tuple(
    builder: &mut Builder,
    pattern: Node,
    tuple: Node,
    from: usize,
    at: Context,
) -> bool {
    if pattern.kind() != "tuple_pattern" || tuple.kind() != "tuple_expression" {
        return false;
    }
    let parts = children(pattern);
    let values = children(tuple);
    if parts.len() != values.len() {
        return false;
    }
    for (part, value) in parts.into_iter().zip(values) {
        assign(builder, part, expression(builder, value), from, at);
    }
    true
}

fn let_binding(builder: &mut Builder, node: Node, at: Context) -> Option<()> {
    let pattern = field(node, "pattern")?;
    let initializer = field(node, "value");
    if let Some(initializer) = initializer
        && assign_tuple(builder, pattern, initializer, node.end_byte(), at)
    {
        return Some(());
    }
    let value = match (field(node, "type"), initializer) {
        (Some(annotation), _) => instance_of_type(builder.text(annotation)),
        (None, Some(initializer)) => expression(builder, initializer),
        (None, None) => unknown(),
    };
    assign(builder, pattern, value, node.end_byte(), at);
    Some(())
}

fn match_arm(builder: &mut Builder, node: Node, at: Context) -> Option<Context> {
    let pattern = field(node, "pattern")?.named_child(0);
    let whole_match = node.parent()?.parent();
    let subject = whole_match.and_then(|whole| field(whole, "value"));
    if let Some((pattern, subject)) = pattern.zip(subject) {
        let arm = at.until_end_of(node);
        if !assign_tuple(builder, pattern, subject, node.start_byte(), arm) {
            assign(builder, pattern, expression(builder, subject), node.start_byte(), arm);
        }
    }
    // The last arm is like an `else`: it adds no complexity.
    if node.next_named_sibling().is_some() {
        Some(builder.branch(at))
    } else {
        Some(Context { is_conditional: true, ..at })
    }
}

fn bind_parameter(builder: &mut Builder, parameter: Node, at: Context) {
    if let Some(pattern) = field(parameter, "pattern") {
        let value = instance_of_type(builder.field_text(parameter, "type"));
        assign(builder, pattern, value, parameter.start_byte(), at);
    }
}

/// Binds a closure's parameters. One without a type is whatever the function that takes the closure passes.
fn closure(builder: &mut Builder, node: Node, inside: Context) -> Option<Context> {
    let call = node.parent().and_then(|arguments| arguments.parent());
    let callee = match call {
        Some(call) if call.kind() == "call_expression" => field(call, "function"),
        _ => None,
    };
    let callee = callee.map_or_else(unknown, |callee| expression(builder, callee));
    for (index, parameter) in children(field(node, "parameters")?).into_iter().enumerate() {
        if parameter.kind() == "parameter" {
            bind_parameter(builder, parameter, inside);
        } else {
            let passed = format!("{callee} |{index}");
            assign(builder, parameter, passed, parameter.start_byte(), inside);
        }
    }
    Some(inside)
}

/// Appends a piece of a `use` path to `prefix`, which is an expression already or is empty.
fn use_path(prefix: &str, piece: &str) -> String {
    let whole = format!("{prefix} {}", piece.replace("::", " "));
    let mut words = whole.split_whitespace();
    let mut path = match words.next() {
        Some("self") => "<self".to_owned(),
        Some(first) => head(first),
        None => String::new(),
    };
    for word in words.filter(|word| !["self", "*"].contains(word)) {
        path.push(' ');
        path.push_str(word);
    }
    path
}

fn import(builder: &mut Builder, tree: Node, at: Context) {
    let mut pending = vec![(String::new(), tree)];
    while let Some((prefix, node)) = pending.pop() {
        match node.kind() {
            "use_list" => {
                pending.extend(children(node).into_iter().map(|item| (prefix.clone(), item)))
            }
            "scoped_use_list" => {
                if let Some(list) = field(node, "list") {
                    pending.push((use_path(&prefix, builder.field_text(node, "path")), list));
                }
            }
            "use_as_clause" => {
                let path = use_path(&prefix, builder.field_text(node, "path"));
                builder.bind(builder.field_text(node, "alias"), path, 0, at);
            }
            "use_wildcard" => builder.bind("*", use_path(&prefix, builder.text(node)), 0, at),
            _ => {
                let path = use_path(&prefix, builder.text(node));
                let name = path.rsplit(' ').next().unwrap_or_default();
                builder.bind(name, path.clone(), 0, at);
            }
        }
    }
}

/// Declares an inline module, or binds the name of one that has its own file.
fn module(builder: &mut Builder, node: Node, at: Context) -> Context {
    let name = builder.field_text(node, "name");
    if field(node, "body").is_some() {
        return builder.declare(node, name, Sort::Module, at);
    }
    builder.bind(name, format!("</{name}"), 0, at);
    at
}

fn type_definition(builder: &mut Builder, node: Node, at: Context) -> Context {
    let inside = builder.declare(node, builder.field_text(node, "name"), Sort::Class, at);
    let supertraits = field_children(node, "bounds");
    let bases = supertraits.into_iter().map(|bound| expression(builder, bound)).collect();
    builder.symbol(inside.scope).bases = bases;
    inside
}

/// Adds an `impl` block, which is named after its type. Its bases are that type and then its trait.
fn impl_block(builder: &mut Builder, node: Node, at: Context) -> Context {
    let bases = [field(node, "type"), field(node, "trait")];
    let bases = bases.into_iter().flatten().map(|base| expression(builder, base)).collect();
    let without_generics = builder.field_text(node, "type").split('<').next().unwrap_or_default();
    let name = without_generics.rsplit(':').next().unwrap_or_default();
    let inside = builder.add_symbol(node, name, Sort::Impl, at.scope);
    builder.symbol(inside.scope).bases = bases;
    inside
}

/// Whether `function` has an attribute such as `#[test]` or `#[tokio::test(…)]`.
fn has_test_attribute(builder: &Builder, function: Node) -> bool {
    let mut attributes = std::iter::successors(function.prev_sibling(), Node::prev_sibling)
        .take_while(|above| above.kind() == "attribute_item" || above.is_extra());
    attributes.any(|attribute| {
        let start = builder.text(attribute).split(['(', ']']).next().unwrap_or_default();
        start.starts_with('#') && start.ends_with("test")
    })
}

/// The items in a list of parameters or arguments.
fn without_attributes(list: Node) -> Vec<Node> {
    let mut items = children(list);
    items.retain(|item| item.kind() != "attribute_item");
    items
}

fn function(builder: &mut Builder, node: Node, at: Context) -> Option<Context> {
    let declared = without_attributes(field(node, "parameters")?);
    let has_self = declared.first().is_some_and(|first| {
        first.kind() == "self_parameter" || builder.field_text(*first, "pattern") == "self"
    });
    let sort = if has_self { Sort::Method } else { Sort::Function };
    let inside = builder.declare(node, builder.field_text(node, "name"), sort, at);

    let mut parameters = Vec::new();
    for parameter in declared {
        bind_parameter(builder, parameter, inside);
        let pattern = builder.field_text(parameter, "pattern");
        let name = pattern.chars().take(MAX_PARAMETER_CHARS).collect();
        parameters.push(Parameter { name, flags: 0 });
    }
    let is_test = has_test_attribute(builder, node);
    let returns = match field(node, "return_type") {
        Some(annotation) => instance_of_type(builder.text(annotation)),
        None => external(),
    };
    let symbol = builder.symbol(inside.scope);
    symbol.returns = returns;
    symbol.is_test = is_test;
    symbol.parameters = Some(parameters);
    Some(inside)
}

fn call(builder: &mut Builder, node: Node, at: Context) -> Option<()> {
    let callee = field(node, "function")?;
    let without_generics = match field(callee, "function") {
        Some(function) if callee.kind() == "generic_function" => function,
        _ => callee,
    };
    let mut count = without_attributes(field(node, "arguments")?).len();
    // The receiver of a method is its first argument.
    if without_generics.kind() == "field_expression" {
        count += 1;
    }
    let name = field(without_generics, "field").or(field(without_generics, "name"));
    let name = name.unwrap_or(without_generics);
    if !is_constructor(builder, name) {
        builder.call(expression(builder, callee), name, Arguments::new(count, Vec::new()), at);
    }
    Some(())
}

/// Whether `name` is a variant or a tuple struct. Making one looks like a call, but is not.
fn is_constructor(builder: &Builder, name: Node) -> bool {
    builder.text(name).starts_with(char::is_uppercase)
}

/// Finds the calls in a macro's input. That is not parsed, so a call is recognised by its tokens:
/// names with `.` or `::` between them, and then `(`.
fn calls_in_macro(builder: &mut Builder, tokens: Node, at: Context) {
    // The expression so far, and its last name if a `(` would now call that.
    let mut chain = String::new();
    let mut last_name = None;
    // Whether the previous token was `.` or `::`, and whether it was `::`.
    let mut follows_separator = false;
    let mut follows_colons = false;
    let mut generics_depth = 0;
    for token in tokens.children(&mut tokens.walk()) {
        // Skip the types in `name::<A, B>(`.
        if generics_depth > 0 || (follows_colons && token.kind() == "<") {
            generics_depth += match token.kind() {
                "<" => 1,
                ">" => -1,
                ">>" => -2,
                _ => 0,
            };
            follows_colons = false;
            follows_separator = false;
            continue;
        }
        match (token.kind(), last_name.take()) {
            ("identifier" | "self" | "crate" | "super", _) => {
                chain = if !follows_separator {
                    expression(builder, token)
                } else if chain.is_empty() || chain.len() >= MAX_TEXT_BYTES {
                    format!("? {}", builder.text(token))
                } else {
                    format!("{chain} {}", builder.text(token))
                };
                last_name = Some(token);
            }
            ("token_tree", Some(name)) if builder.text(token).starts_with('(') => {
                if !is_constructor(builder, name) {
                    builder.call(chain.clone(), name, None, at);
                }
                chain += " ()";
            }
            ("::", name) => last_name = name,
            ("." | "?", _) => {}
            _ => chain.clear(),
        }
        follows_colons = token.kind() == "::";
        follows_separator = matches!(token.kind(), "." | "::");
    }
}

#[test]
fn a_use_path_becomes_an_expression() {
    assert_eq!(use_path("", "crate::graph::Edge"), "<crate graph Edge");
    assert_eq!(use_path("", "self::names::*"), "<self names");
    assert_eq!(use_path("std fmt", "self"), "std fmt");
}

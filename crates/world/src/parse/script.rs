//! Outlining TypeScript and JavaScript.

use tree_sitter::Node;

use super::{
    Builder, Context, MAX_EXPRESSION_DEPTH, MAX_PARAMETER_CHARS, MAX_TEXT_BYTES, children,
    external, field, parent_of_kind,
    types::{class_of, value_of},
    unknown,
};
use crate::outline::{Arguments, Language, OPTIONAL, Parameter, REST, Sort, UNKNOWN};

/// The kinds of node that are names in a pattern.
const NAME_KINDS: [&str; 2] = ["identifier", "shorthand_property_identifier_pattern"];
/// How many of the latest symbols are searched for the object that a property belongs to.
const MAX_LOOKBACK: usize = 1000;

/// Records one node. See [`super::Visit`].
pub(super) fn visit(builder: &mut Builder, node: Node, at: Context) -> Option<Context> {
    match node.kind() {
        "identifier" | "comment" | "string" | "type_annotation" => return None,
        // An overload is followed by the function itself.
        "method_signature" if node.parent()?.kind() == "class_body" => return None,
        "function_declaration"
        | "generator_function_declaration"
        | "method_definition"
        | "method_signature"
        | "abstract_method_signature"
        | "arrow_function"
        | "function_expression"
        | "generator_function" => return Some(function(builder, node, at)),
        "class_declaration" | "abstract_class_declaration" | "interface_declaration" | "class" => {
            return Some(class(builder, node, at));
        }
        "type_alias_declaration" => {
            let value = class_of(builder.field_text(node, "value"));
            builder.bind(builder.field_text(node, "name"), value, 0, at);
            return None;
        }
        "internal_module" => {
            return Some(builder.declare(node, builder.field_text(node, "name"), Sort::Module, at));
        }
        "object" => return Some(object(builder, node, at)),
        "shorthand_property_identifier" if builder.is_in_class(at) => {
            let name = builder.text(node);
            builder.bind(name, name.to_owned(), 0, at);
        }
        "pair" if builder.is_in_class(at) => {
            let value = expression(builder, field(node, "value")?);
            builder.bind(builder.field_text(node, "key"), value, 0, at);
        }
        "import_statement" | "export_statement" => import_or_export(builder, node, at),
        "statement_block" => return Some(at.until_end_of(node)),
        "variable_declarator" | "public_field_definition" | "property_signature" => {
            variable_or_field(builder, node, at)?
        }
        "catch_clause" => {
            if let Some(parameter) = field(node, "parameter") {
                builder.shadow(parameter, &NAME_KINDS, node.start_byte(), at.until_end_of(node));
            }
            return Some(builder.branch(at));
        }
        "assignment_expression" => assignment(builder, node, at),
        "return_statement" if is_directly_in_body(builder, node, at) => {
            for value in children(node) {
                builder.infer_result(expression(builder, value), at);
            }
        }
        "for_in_statement" => {
            let element = expression(builder, field(node, "right")?) + " []";
            let pattern = field(node, "left")?;
            assign(builder, pattern, element, node.start_byte(), at.until_end_of(node));
            return Some(builder.branch(at));
        }
        "call_expression" | "new_expression" => call(builder, node, at)?,
        "jsx_opening_element" | "jsx_self_closing_element" => jsx_element(builder, node, at),
        "if_statement" | "for_statement" | "while_statement" | "do_statement"
        | "ternary_expression" | "switch_case" => return Some(builder.branch(at)),
        "binary_expression"
            if ["&&", "||", "??"].contains(&builder.field_text(node, "operator")) =>
        {
            return Some(builder.branch(at));
        }
        _ => {}
    }
    Some(at)
}

fn is_function_expression(node: Node) -> bool {
    matches!(node.kind(), "arrow_function" | "function_expression" | "generator_function")
}

/// Whether `statement` is directly in the body of the current symbol, and not in a block or a callback.
fn is_directly_in_body(builder: &Builder, statement: Node, at: Context) -> bool {
    let owner = statement.parent().and_then(|body| body.parent());
    owner.is_some_and(|owner| owner.byte_range() == builder.ranges[at.scope as usize])
}

/// Escapes a private name such as `#count`, since an expression that starts with `#` is a symbol's index.
fn escape_private(name: &str) -> String {
    name.replace('#', "$#")
}

/// The expression for the module that the string `path` names.
fn module(builder: &Builder, path: Node) -> String {
    let path = builder.text(path).trim_matches(['"', '\'', '`']);
    if path.len() > MAX_TEXT_BYTES {
        return unknown();
    }
    // A space would separate the steps of the expression.
    format!("<{}", path.replace(' ', "%20"))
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
        "identifier" | "shorthand_property_identifier" => builder.text(node).to_owned(),
        "this" => "@ :".to_owned(),
        "super" => "^".to_owned(),
        "member_expression" => {
            let property = escape_private(builder.field_text(node, "property"));
            format!("{} {property}", inner(field(node, "object")))
        }
        "call_expression" => {
            let first_argument = field(node, "arguments").and_then(|list| list.named_child(0));
            match (builder.field_text(node, "function"), first_argument) {
                ("require" | "import", Some(path)) if path.kind() == "string" => {
                    module(builder, path)
                }
                _ => inner(field(node, "function")) + " ()",
            }
        }
        "new_expression" => inner(field(node, "constructor")) + " ()",
        "subscript_expression" => inner(field(node, "object")) + " []",
        "as_expression" => match children(node).get(1) {
            Some(target) => value_of(builder.text(*target)),
            // `as const` names no type.
            None => inner(node.named_child(0)),
        },
        "await_expression"
        | "parenthesized_expression"
        | "non_null_expression"
        | "satisfies_expression" => inner(node.named_child(0)),
        "assignment_expression" | "binary_expression" => inner(field(node, "right")),
        "ternary_expression" => inner(field(node, "consequence")),
        "string" | "template_string" | "number" | "array" | "regex" | "true" | "false" => {
            external()
        }
        _ => unknown(),
    }
}

/// The value of a variable, field or parameter: by its type, or else by its initial value.
fn declared_value(builder: &Builder, node: Node) -> Option<String> {
    match field(node, "type") {
        Some(annotation) => Some(value_of(builder.text(annotation))),
        None => field(node, "value").map(|value| expression(builder, value)),
    }
}

/// Binds the names in `pattern` to their parts of `value`.
fn assign(builder: &mut Builder, pattern: Node, value: String, from: usize, at: Context) {
    match pattern.kind() {
        "identifier" => builder.bind(builder.text(pattern), value, from, at),
        "object_pattern" => {
            for part in children(pattern) {
                match (part.kind(), field(part, "value")) {
                    ("shorthand_property_identifier_pattern", _) => {
                        let name = builder.text(part);
                        builder.bind(name, format!("{value} {name}"), from, at);
                    }
                    ("pair_pattern", Some(name)) if name.kind() == "identifier" => {
                        let key = builder.field_text(part, "key");
                        builder.bind(builder.text(name), format!("{value} {key}"), from, at);
                    }
                    _ => builder.shadow(part, &NAME_KINDS, from, at),
                }
            }
        }
        _ => builder.shadow(pattern, &NAME_KINDS, from, at),
    }
}

fn variable_or_field(builder: &mut Builder, node: Node, at: Context) -> Option<()> {
    let name = field(node, "name")?;
    // A function takes the variable's name when the walk reaches it.
    if field(node, "value").is_some_and(is_function_expression) {
        return Some(());
    }
    let value = declared_value(builder, node).unwrap_or_else(unknown);
    if builder.is_in_class(at) && node.kind() != "variable_declarator" {
        builder.bind(&escape_private(builder.text(name)), value, 0, at);
    } else {
        assign(builder, name, value, 0, at);
    }
    Some(())
}

/// The name under which an assignment to `target` exports its value, in CommonJS.
fn exported_name(target: &str) -> Option<&str> {
    match target.trim_start_matches("module.") {
        "exports" => Some("default"),
        other => other.strip_prefix("exports."),
    }
}

fn assignment(builder: &mut Builder, node: Node, at: Context) {
    let Some(target) = field(node, "left") else { return };
    let Some(source) = field(node, "right") else { return };
    let value = expression(builder, source);
    if let Some(name) = exported_name(builder.text(target)) {
        // An export belongs to the file, which is symbol 0.
        builder.bind_in(0, name, value, 0, at);
    } else if let Some(class) = builder.class_of(at.scope)
        && builder.field_text(target, "object") == "this"
    {
        let name = escape_private(builder.field_text(target, "property"));
        builder.bind_in(class, &name, value, 0, at);
    } else if target.kind() == "identifier" && value != UNKNOWN {
        builder.bind(builder.text(target), value, node.end_byte(), at);
    }
}

/// The name of a function, class or object. An expression takes the name of whatever holds it.
fn name_of<'a>(builder: &Builder<'a>, node: Node) -> Option<&'a str> {
    let holder = node.parent()?;
    let is_expression = matches!(node.kind(), "class" | "object") || is_function_expression(node);
    let name = match holder.kind() {
        _ if !is_expression => field(node, "name")?,
        "variable_declarator" | "public_field_definition" => {
            field(holder, "name").filter(|name| name.kind().ends_with("identifier"))?
        }
        "pair" if is_symbol(builder, holder.parent()?) => field(holder, "key")?,
        "arguments" if is_function_expression(node) && holder.named_child(0) == Some(node) => {
            name_of_wrapper(builder, holder.parent()?)?
        }
        "export_statement" => return Some("default"),
        "assignment_expression" => return exported_name(builder.field_text(holder, "left")),
        _ => return None,
    };
    Some(builder.text(name).trim_matches(['"', '\'']))
}

/// Whether `object` was declared as a symbol.
fn is_symbol(builder: &Builder, object: Node) -> bool {
    let bytes = object.byte_range();
    builder.ranges.iter().rev().take(MAX_LOOKBACK).any(|range| *range == bytes)
}

/// The variable that holds `call`, if that is like `const Button = memo(() => …)` at the top of a file.
fn name_of_wrapper<'t>(builder: &Builder, call: Node<'t>) -> Option<Node<'t>> {
    let declarator = call.parent()?;
    let callee = builder.field_text(call, "function").trim_start_matches("React.");
    let is_wrapper = call.kind() == "call_expression" && !callee.contains('.');
    let declaration = declarator.parent()?;
    let is_at_top = matches!(declaration.parent()?.kind(), "program" | "export_statement");
    let name = field(declarator, "name")?;
    (is_wrapper && is_at_top && name.kind() == "identifier").then_some(name)
}

fn function(builder: &mut Builder, node: Node, at: Context) -> Context {
    let is_stray_method = node.kind() == "method_definition" && !builder.is_in_class(at);
    let name = if is_stray_method { None } else { name_of(builder, node) };
    let Some(name) = name else {
        // An anonymous function is no symbol: its calls count as those of the symbol around it.
        let inside = at.until_end_of(node);
        bind_parameters(builder, node, inside);
        return inside;
    };

    // Up to three modifiers may come before `get` or `set`.
    let is_accessor =
        node.children(&mut node.walk()).take(4).any(|word| matches!(word.kind(), "get" | "set"));
    let sort = if is_accessor { Sort::Property } else { Sort::Function };
    let inside = builder.declare(node, &escape_private(name), sort, at);
    let parameters = bind_parameters(builder, node, inside);
    let returns = match (field(node, "return_type"), field(node, "body")) {
        (Some(annotation), _) => value_of(builder.text(annotation)),
        (None, Some(body)) if body.kind() != "statement_block" => expression(builder, body),
        _ => String::new(),
    };
    // JavaScript takes any arguments. And callers go by the type of the variable or the wrapper, if any.
    let has_other_signature = node
        .parent()
        .is_some_and(|holder| field(holder, "type").is_some() || holder.kind() == "arguments");
    let is_checked = builder.language() != Language::JavaScript && !has_other_signature;
    let symbol = builder.symbol(inside.scope);
    symbol.returns = returns;
    symbol.parameters = is_checked.then_some(parameters);
    inside
}

/// What a call or a `new` expression calls.
fn callee_of(call: Node) -> Option<Node> {
    field(call, "function").or(field(call, "constructor"))
}

/// Binds each parameter of `function`, and returns those that a call must fit.
fn bind_parameters(builder: &mut Builder, function: Node, inside: Context) -> Vec<Parameter> {
    let declared = match field(function, "parameters") {
        Some(list) => children(list),
        // `x => …` has no list.
        None => field(function, "parameter").into_iter().collect(),
    };
    // If this function is a callback, an untyped parameter is whatever its taker passes.
    let outer_call = parent_of_kind(function, "arguments").and_then(|list| list.parent());
    let taker = outer_call.and_then(callee_of).map(|callee| expression(builder, callee));

    let mut parameters = Vec::new();
    for (index, parameter) in declared.into_iter().enumerate() {
        bind_callback_arguments(builder, parameter, inside);
        let pattern = field(parameter, "pattern").unwrap_or(parameter);
        let value = match (declared_value(builder, parameter), &taker) {
            (Some(value), _) => value,
            (None, Some(taker)) => format!("{taker} |{index}"),
            (None, None) => unknown(),
        };
        // A constructor's parameter with a modifier is a field too.
        let has_modifier = pattern.start_byte() > parameter.start_byte();
        if has_modifier && let Some(class) = builder.class_of(inside.scope) {
            builder.bind_in(class, builder.text(pattern), value.clone(), 0, inside);
        }
        assign(builder, pattern, value, function.start_byte(), inside);
        if pattern.kind() != "this" {
            let name = builder.text(pattern).chars().take(MAX_PARAMETER_CHARS).collect();
            parameters.push(Parameter { name, flags: flags_of(builder, parameter, pattern) });
        }
    }
    parameters
}

fn flags_of(builder: &Builder, parameter: Node, pattern: Node) -> u8 {
    if pattern.kind() == "rest_pattern" {
        return REST | OPTIONAL;
    }
    let is_optional = parameter.kind() == "optional_parameter"
        || field(parameter, "value").is_some()
        || builder.field_text(parameter, "type").contains("void");
    if is_optional { OPTIONAL } else { 0 }
}

/// If `parameter` has a function type, binds `|0`, `|1` and so on to what that callback is passed.
fn bind_callback_arguments(builder: &mut Builder, parameter: Node, inside: Context) {
    let function_type = field(parameter, "type").and_then(|annotation| annotation.named_child(0));
    let Some(list) = function_type.and_then(|node| field(node, "parameters")) else { return };
    let mut passed = children(list);
    passed.retain(|argument| builder.field_text(*argument, "pattern") != "this");
    for (index, argument) in passed.into_iter().enumerate() {
        let value = value_of(builder.field_text(argument, "type"));
        builder.bind(&format!("|{index}"), value, 0, inside);
    }
}

/// The expressions for all that a class or an interface extends or implements.
fn bases_of(builder: &Builder, class: Node) -> Vec<String> {
    let mut heritage = children(class);
    heritage.retain(|part| matches!(part.kind(), "class_heritage" | "extends_type_clause"));
    let mut bases = Vec::new();
    for clause in heritage.into_iter().flat_map(children) {
        match clause.kind() {
            "extends_clause" => {
                if let Some(base) = field(clause, "value") {
                    bases.push(expression(builder, base));
                }
            }
            "implements_clause" => {
                bases.extend(children(clause).into_iter().map(|base| class_of(builder.text(base))))
            }
            _ => bases.push(class_of(builder.text(clause))),
        }
    }
    bases
}

fn class(builder: &mut Builder, node: Node, at: Context) -> Context {
    let own_name = match builder.field_text(node, "name") {
        "" => "class",
        name => name,
    };
    let name = name_of(builder, node).unwrap_or(own_name);
    let inside = builder.declare(node, name, Sort::Class, at);
    builder.symbol(inside.scope).bases = bases_of(builder, node);
    inside
}

/// Declares an object as a class, if it is the default export, or has a name and a method.
fn object(builder: &mut Builder, node: Node, at: Context) -> Context {
    let is_method = |member: Node| {
        member.kind() == "method_definition"
            || field(member, "value").is_some_and(is_function_expression)
    };
    match name_of(builder, node) {
        Some(name) if name == "default" || children(node).into_iter().any(is_method) => {
            builder.declare(node, name, Sort::Class, at)
        }
        _ => at,
    }
}

/// Binds the names that an `import` brings in, or that an `export` gives out.
fn import_or_export(builder: &mut Builder, node: Node, at: Context) {
    let source = field(node, "source").map(|path| module(builder, path));
    let second_word = node.child(1).map(|word| word.kind());
    // Types are gone when the code runs, so `import type` closes no cycle.
    let at = Context { is_conditional: second_word == Some("type"), ..at };
    let mut pending = children(node);

    // In `export * from "…"`, the source is the only child.
    if let Some(source) = &source
        && node.kind() == "export_statement"
        && pending.len() == 1
    {
        builder.bind("*", source.clone(), 0, at);
    }
    if second_word == Some("default") {
        let value = match (field(node, "declaration"), field(node, "value")) {
            (Some(declaration), _) => builder.field_text(declaration, "name").to_owned(),
            (None, Some(value)) => expression(builder, value),
            (None, None) => String::new(),
        };
        builder.bind("default", value, 0, at);
        return;
    }

    let member = |name: &str| match &source {
        Some(source) => format!("{source} {name}"),
        None => name.to_owned(),
    };
    while let Some(part) = pending.pop() {
        match part.kind() {
            "import_clause" | "named_imports" | "export_clause" => pending.extend(children(part)),
            "identifier" => builder.bind(builder.text(part), member("default"), 0, at),
            "namespace_import" | "namespace_export" => {
                for name in children(part) {
                    builder.bind(builder.text(name), source.clone().unwrap_or_default(), 0, at);
                }
            }
            "import_specifier" | "export_specifier" => {
                let name = builder.field_text(part, "name");
                let alias = field(part, "alias").map_or(name, |alias| builder.text(alias));
                builder.bind(alias, member(name), 0, at);
            }
            _ => {}
        }
    }
}

/// The arguments of `call`, if they can be checked against a signature.
fn arguments_of(builder: &Builder, call: Node) -> Option<Arguments> {
    let list = field(call, "arguments")?;
    // A tagged template has a string in place of the list.
    if list.kind() != "arguments" || builder.language() == Language::JavaScript {
        return None;
    }
    let given = children(list);
    if given.iter().any(|argument| argument.kind() == "spread_element") {
        return None;
    }
    Arguments::new(given.len(), Vec::new())
}

fn call(builder: &mut Builder, node: Node, at: Context) -> Option<()> {
    let callee = callee_of(node)?;
    let name = field(callee, "property").unwrap_or(callee);
    builder.call(expression(builder, callee), name, arguments_of(builder, node), at);
    Some(())
}

/// Counts the use of a component as a call. A name in lower case is an HTML tag.
fn jsx_element(builder: &mut Builder, node: Node, at: Context) {
    let Some(name) = field(node, "name") else { return };
    if builder.text(name).starts_with(char::is_uppercase) || name.kind() == "member_expression" {
        builder.call(expression(builder, name), name, None, at);
    }
}

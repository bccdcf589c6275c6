//! Inlines the functions that a rule defines after its query: `function ex:f(?x) { expression }`.
//!
//! The syntax comes from LDScript, the scripting language of the Corese engine. When the rule is
//! parsed, each call is replaced by the function's expression. The rest of LDScript is rejected.

use super::algebra::{Node, Rewrite, in_scope};
use super::error::SyntaxError;
use super::form::{Form, Operation};
use super::lexer::{TokenKind, Tokens};
use super::prologue::prologue_for;
use super::service::ServiceBody;
use oxigraph::model::{NamedNode, Variable};
use spargebra::algebra::{Expression, Function, GraphPattern};
use spargebra::{Query, SparqlParser};

/// LDScript's statements, none of which is an expression.
const LDSCRIPT_STATEMENTS: [&str; 9] =
    ["let", "for", "set", "lambda", "funcall", "apply", "map", "maplist", "query"];
/// The most calls in one query, counting those within functions. Only recursion gets this far.
const MAX_CALLS: usize = 2000;
/// How deep functions may call functions.
const MAX_NESTING: usize = 32;

/// One `function name(parameters) { body }`.
struct FunctionDefinition {
    name: NamedNode,
    parameters: Vec<Variable>,
    body: Expression,
    /// Where the definition starts in the rule's text, in bytes.
    offset: usize,
}

/// All the functions that one rule defines.
#[derive(Default)]
pub(super) struct FunctionDefinitions(Vec<FunctionDefinition>);

/// The error for a `feature` of LDScript that is used at the byte `offset`.
fn unsupported(feature: &str, offset: usize) -> SyntaxError {
    SyntaxError {
        remedy: Some(
            "of LDScript, only `function ex:f(?x) { expression }` after the query is supported"
                .into(),
        ),
        ..SyntaxError::new(format!("{feature} is not supported"), offset)
    }
}

impl FunctionDefinitions {
    /// Reads the definitions. Also returns the byte offset at which the query before them ends.
    pub fn parse(tokens: &Tokens<'_>) -> Result<(Self, usize), SyntaxError> {
        if let Some(i) = (0..tokens.len())
            .find(|&i| tokens.is_any(i, &LDSCRIPT_STATEMENTS) && tokens.is(i + 1, "("))
        {
            return Err(unsupported(
                &format!("LDScript's `{}`", tokens.text(i)),
                tokens.span(i).start,
            ));
        }
        let is_annotation = |i: usize| {
            tokens.text(i).starts_with('@') && (i == 0 || tokens.kind(i - 1) != TokenKind::String)
        };
        let Some(first) =
            tokens.siblings(0).find(|&i| tokens.is(i, "function") || is_annotation(i))
        else {
            return Ok((Self::default(), tokens.text.len()));
        };
        let mut definitions = Self::default();
        let mut i = first;
        while i < tokens.len() {
            i += usize::from(tokens.is(i, "@public"));
            let offset = tokens.span(i).start;
            let body_brace = tokens.closing(i + 2) + 1;
            if !(tokens.is(i, "function") && tokens.is(i + 2, "(") && tokens.is(body_brace, "{")) {
                return Err(unsupported(&format!("LDScript's `{}`", tokens.text(i)), offset));
            }
            let definition = FunctionDefinition::parse(tokens, i, body_brace);
            definitions.0.push(
                definition
                    .ok_or_else(|| unsupported("a function that is not one expression", offset))?,
            );
            i = tokens.closing(body_brace) + 1;
        }
        Ok((definitions, tokens.span(first).start))
    }

    /// Replaces each call in `form` by the function's body. A call in one of `services` is an
    /// error, since those are sent as text.
    pub fn inline(&self, form: &mut Form, services: &[ServiceBody]) -> Result<(), SyntaxError> {
        let Some(first) = self.0.first() else {
            return Ok(());
        };
        if let Some(called_remotely) = self
            .0
            .iter()
            .find(|definition| services.iter().any(|body| body.calls(&definition.name)))
        {
            return Err(unsupported(
                "calling a rule's own function inside `SERVICE`",
                called_remotely.offset,
            ));
        }
        let mut inliner = Inliner { definitions: &self.0, calls: 0, nesting: 0, error: None };
        match form {
            Form::Ask(where_clause) | Form::Select(where_clause) => {
                inliner.rewrite(&mut where_clause.pattern)
            }
            Form::Update { operations, .. } => {
                for operation in operations {
                    if let Operation::Modify { where_clause, .. } = operation {
                        inliner.rewrite(&mut where_clause.pattern);
                    }
                }
            }
        }
        inliner.error.map_or(Ok(()), |feature| Err(unsupported(feature, first.offset)))
    }
}

impl FunctionDefinition {
    /// Reads the definition that starts at the token `keyword`. `None` unless its name is an IRI
    /// and its body is one expression, with or without `return(...)`.
    fn parse(tokens: &Tokens<'_>, keyword: usize, body_brace: usize) -> Option<Self> {
        let prologue = prologue_for(tokens, keyword, tokens.closing(body_brace));
        let parse_expression = |text: &str| {
            let query =
                SparqlParser::new().parse_query(&format!("{prologue}ASK {{ FILTER({text}\n) }}"));
            let Query::Ask { pattern, .. } = query.ok()? else { return None };
            let mut outermost = None;
            Node::Pattern(&pattern).for_each(|node| {
                if let Node::Expression(expression) = node {
                    outermost.get_or_insert_with(|| expression.clone());
                }
            });
            outermost
        };
        let Expression::NamedNode(name) = parse_expression(tokens.text(keyword + 1))? else {
            return None;
        };
        let is_return = tokens.is(body_brace + 1, "return")
            && tokens.closing(body_brace + 2) + 1 == tokens.closing(body_brace);
        let body = tokens.inside(if is_return { body_brace + 2 } else { body_brace });
        Some(Self {
            name,
            parameters: (keyword + 2..body_brace)
                .filter_map(|i| tokens.variable(i))
                .map(Variable::new_unchecked)
                .collect(),
            body: parse_expression(&tokens.text[body])?,
            offset: tokens.span(keyword).start,
        })
    }
}

/// Replaces each call of a defined function by the function's body.
struct Inliner<'a> {
    definitions: &'a [FunctionDefinition],
    calls: usize,
    nesting: usize,
    /// The unsupported feature that stopped the inlining.
    error: Option<&'static str>,
}

impl Rewrite for Inliner<'_> {
    fn expression(&mut self, expression: &mut Expression) {
        let Expression::FunctionCall(Function::Custom(name), arguments) = expression else {
            return;
        };
        let mut overloads =
            self.definitions.iter().filter(|definition| definition.name == *name).peekable();
        if overloads.peek().is_none() || self.error.is_some() {
            return;
        }
        let Some(definition) =
            overloads.find(|definition| definition.parameters.len() == arguments.len())
        else {
            self.error = Some("a call with another number of arguments than the function has");
            return;
        };
        if arguments.iter().any(|argument| Node::Expression(argument).is_volatile()) {
            self.error = Some("a random value as an argument, unless `BIND` has given it a name,");
            return;
        }
        self.calls += 1;
        if self.nesting == MAX_NESTING || self.calls > MAX_CALLS {
            self.error = Some("a function that calls itself");
            return;
        }
        let mut body = definition.body.clone();
        self.nesting += 1;
        self.rewrite_expression(&mut body);
        self.nesting -= 1;
        let mut substitution = ArgumentSubstitution {
            parameters: &definition.parameters,
            arguments,
            met_exists_pattern: false,
        };
        substitution.rewrite_expression(&mut body);
        if substitution.met_exists_pattern {
            self.error = Some("a function with a pattern inside `EXISTS`");
        }
        *expression = body;
    }
}

/// Replaces the parameters in a function's body by the arguments of one call.
struct ArgumentSubstitution<'a> {
    parameters: &'a [Variable],
    arguments: &'a [Expression],
    /// The body has an `EXISTS` pattern with variables, which cannot be replaced by expressions.
    met_exists_pattern: bool,
}

impl Rewrite for ArgumentSubstitution<'_> {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        self.met_exists_pattern |= !in_scope(pattern).is_empty();
    }

    fn expression(&mut self, expression: &mut Expression) {
        let (Expression::Variable(variable) | Expression::Bound(variable)) = &*expression else {
            return;
        };
        // A function sees its parameters alone, not the variables of the query that calls it.
        let position = self.parameters.iter().position(|parameter| parameter == variable);
        let value =
            position.map_or(Expression::Coalesce(Vec::new()), |i| self.arguments[i].clone());
        *expression = match expression {
            Expression::Bound(_) => {
                let has_value = Expression::SameTerm(Box::new(value.clone()), Box::new(value));
                Expression::Coalesce(vec![has_value, oxigraph::model::Literal::from(false).into()])
            }
            _ => value,
        };
    }
}

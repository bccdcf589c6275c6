//! Functions that a rule defines after its query, as in Corese's LDScript:
//! `function ex:f(?x) { expression }`. Each call is replaced by the expression.

use super::algebra::{Node, Rewrite, in_scope};
use super::error::SyntaxError;
use super::lexer::{Kind, Tokens};
use super::parse::prologue;
use super::service::ServiceBody;
use super::{Form, Operation};
use oxigraph::model::{NamedNode, Variable};
use spargebra::algebra::{Expression, Function, GraphPattern};
use spargebra::{Query, SparqlParser};

/// LDScript's statements, none of which is an expression.
const STATEMENTS: [&str; 9] =
    ["let", "for", "set", "lambda", "funcall", "apply", "map", "maplist", "query"];
/// Calls in one query, counting those within functions. Only recursion gets this far.
const MAX_CALLS: usize = 2000;
const MAX_NESTING: usize = 32;

struct Definition {
    name: NamedNode,
    parameters: Vec<Variable>,
    body: Expression,
    offset: usize,
}

#[derive(Default)]
pub(super) struct Definitions(Vec<Definition>);

fn unsupported(what: &str, offset: usize) -> SyntaxError {
    SyntaxError {
        remedy: Some(
            "of LDScript, only `function ex:f(?x) { expression }` after the query is supported"
                .into(),
        ),
        ..SyntaxError::new(format!("{what} is not supported"), offset)
    }
}

impl Definitions {
    /// The definitions, and where the query before them ends.
    pub fn parse(tokens: &Tokens<'_>) -> Result<(Self, usize), SyntaxError> {
        if let Some(i) =
            (0..tokens.len()).find(|&i| tokens.is_any(i, &STATEMENTS) && tokens.is(i + 1, "("))
        {
            return Err(unsupported(
                &format!("LDScript's `{}`", tokens.text(i)),
                tokens.span(i).start,
            ));
        }
        let is_annotation = |i: usize| {
            tokens.text(i).starts_with('@') && (i == 0 || tokens.kind(i - 1) != Kind::String)
        };
        let Some(first) = tokens.level(0).find(|&i| tokens.is(i, "function") || is_annotation(i))
        else {
            return Ok((Self::default(), tokens.text.len()));
        };
        let (mut definitions, mut i) = (Self::default(), first);
        while i < tokens.len() {
            i += usize::from(tokens.is(i, "@public"));
            let (offset, open) = (tokens.span(i).start, tokens.end(i + 2) + 1);
            if !(tokens.is(i, "function") && tokens.is(i + 2, "(") && tokens.is(open, "{")) {
                return Err(unsupported(&format!("LDScript's `{}`", tokens.text(i)), offset));
            }
            let definition = Definition::parse(tokens, i, open);
            definitions.0.push(
                definition
                    .ok_or_else(|| unsupported("a function that is not one expression", offset))?,
            );
            i = tokens.end(open) + 1;
        }
        Ok((definitions, tokens.span(first).start))
    }

    pub fn inline(&self, form: &mut Form, services: &[ServiceBody]) -> Result<(), SyntaxError> {
        let Some(first) = self.0.first() else {
            return Ok(());
        };
        if let Some(sent) = self.0.iter().find(|d| services.iter().any(|body| body.calls(&d.name)))
        {
            return Err(unsupported("calling a rule's own function inside `SERVICE`", sent.offset));
        }
        let mut inliner = Inliner { definitions: &self.0, calls: 0, nesting: 0, error: None };
        match form {
            Form::Ask(solutions) | Form::Select(solutions) => {
                inliner.rewrite(&mut solutions.pattern)
            }
            Form::Update { operations, .. } => {
                for operation in operations {
                    if let Operation::Modify { solutions, .. } = operation {
                        inliner.rewrite(&mut solutions.pattern);
                    }
                }
            }
        }
        inliner.error.map_or(Ok(()), |what| Err(unsupported(what, first.offset)))
    }
}

impl Definition {
    fn parse(tokens: &Tokens<'_>, keyword: usize, open: usize) -> Option<Self> {
        let prologue = prologue(tokens, keyword, tokens.end(open));
        let expression = |text: &str| {
            let query =
                SparqlParser::new().parse_query(&format!("{prologue}ASK {{ FILTER({text}\n) }}"));
            let Query::Ask { pattern, .. } = query.ok()? else { return None };
            let mut found = None;
            Node::Pattern(&pattern).each(|node| {
                if let Node::Expression(expression) = node {
                    found.get_or_insert_with(|| expression.clone());
                }
            });
            found
        };
        let Expression::NamedNode(name) = expression(tokens.text(keyword + 1))? else {
            return None;
        };
        let is_return =
            tokens.is(open + 1, "return") && tokens.end(open + 2) + 1 == tokens.end(open);
        let body = tokens.inside(if is_return { open + 2 } else { open });
        Some(Self {
            name,
            parameters: (keyword + 2..open)
                .filter_map(|i| tokens.variable(i))
                .map(Variable::new_unchecked)
                .collect(),
            body: expression(&tokens.text[body])?,
            offset: tokens.span(keyword).start,
        })
    }
}

struct Inliner<'a> {
    definitions: &'a [Definition],
    calls: usize,
    nesting: usize,
    error: Option<&'static str>,
}

impl Rewrite for Inliner<'_> {
    fn expression(&mut self, expression: &mut Expression) {
        let Expression::FunctionCall(Function::Custom(name), arguments) = expression else {
            return;
        };
        let mut named =
            self.definitions.iter().filter(|definition| definition.name == *name).peekable();
        if named.peek().is_none() || self.error.is_some() {
            return;
        }
        let Some(definition) =
            named.find(|definition| definition.parameters.len() == arguments.len())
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
        let mut substitution =
            Arguments { parameters: &definition.parameters, arguments, in_pattern: false };
        substitution.rewrite_expression(&mut body);
        if substitution.in_pattern {
            self.error = Some("a function with a pattern inside `EXISTS`");
        }
        *expression = body;
    }
}

struct Arguments<'a> {
    parameters: &'a [Variable],
    arguments: &'a [Expression],
    in_pattern: bool,
}

impl Rewrite for Arguments<'_> {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        self.in_pattern |= !in_scope(pattern).is_empty();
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

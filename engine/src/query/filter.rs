//! Evaluates a `FILTER` expression on one solution at a time, without a store. `follow` uses this
//! to match changed triples.

use super::error::EvaluationError;
use crate::rdf::terms::with_lowercase_tag;
use crate::sparql::algebra::{Rewrite, call};
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, NamedNode, Term, Variable};
use regex::{Regex, RegexBuilder};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function, GraphPattern};

/// With a number after it, the IRI of the custom function that matches one compiled regex.
const REGEX_FUNCTION_PREFIX: &str = "urn:quadrat:regex:";

/// A `FILTER` expression that is ready to be tested on many solutions.
pub struct Filter {
    expression: Expression,
    evaluator: QueryEvaluator,
}

/// Compiles each `REGEX` with a constant pattern, and replaces it by a custom function. The
/// evaluator would compile the pattern again for every solution.
#[derive(Default)]
struct CompiledRegexes(Vec<Result<Regex, String>>);

fn compile_regex(pattern: &str, flags: &str) -> Result<Regex, String> {
    if let Some(flag) = flags.chars().find(|&flag| !"smixq".contains(flag)) {
        return Err(format!("REGEX has no flag {flag:?}"));
    }
    let has = |flag| flags.contains(flag);
    let mut builder =
        RegexBuilder::new(&if has('q') { regex::escape(pattern) } else { pattern.into() });
    builder
        .dot_matches_new_line(has('s'))
        .multi_line(has('m'))
        .case_insensitive(has('i'))
        .ignore_whitespace(has('x'));
    builder.build().map_err(|error| {
        format!(
            "{pattern:?} is not a regular expression that is supported ({})",
            error.to_string().lines().last().unwrap_or_default()
        )
    })
}

impl Rewrite for CompiledRegexes {
    fn expression(&mut self, expression: &mut Expression) {
        let Expression::FunctionCall(Function::Regex, arguments) = expression else { return };
        self.0.push(match &arguments[1..] {
            [Expression::Literal(pattern)] => compile_regex(pattern.value(), ""),
            [Expression::Literal(pattern), Expression::Literal(flags)] => {
                compile_regex(pattern.value(), flags.value())
            }
            _ => return,
        });
        *expression =
            call(&format!("{REGEX_FUNCTION_PREFIX}{}", self.0.len() - 1), arguments[..1].to_vec());
    }
}

/// Replaces `STR(?v)` and `DATATYPE(?v)` by their values for one solution, before the evaluator
/// brings the literal into its canonical form.
struct InlineLexicalForms<'a>(&'a [(&'a Variable, Term)]);

impl Rewrite for InlineLexicalForms<'_> {
    fn expression(&mut self, expression: &mut Expression) {
        if let Expression::FunctionCall(function, arguments) = expression
            && let [Expression::Variable(variable)] = &arguments[..]
            && let Some((_, Term::Literal(literal))) =
                self.0.iter().find(|(bound, _)| *bound == variable)
        {
            match function {
                Function::Str => *expression = Literal::from(literal.value()).into(),
                Function::Datatype => *expression = literal.datatype().into_owned().into(),
                _ => {}
            }
        }
    }
}

impl Filter {
    /// Fails if a constant regular expression or its flags are not supported.
    pub fn new(expression: &Expression) -> Result<Self, EvaluationError> {
        let mut expression = expression.clone();
        let mut regexes = CompiledRegexes::default();
        let mut evaluator = QueryEvaluator::new();
        regexes.rewrite_expression(&mut expression);
        for (number, regex) in regexes.0.into_iter().enumerate() {
            let regex = regex.map_err(EvaluationError::Query)?;
            evaluator = evaluator.with_custom_function(
                NamedNode::new_unchecked(format!("{REGEX_FUNCTION_PREFIX}{number}")),
                move |terms| match terms {
                    [Term::Literal(text)]
                        if text.language().is_some() || text.datatype() == xsd::STRING =>
                    {
                        Some(Literal::from(regex.is_match(text.value())).into())
                    }
                    _ => None,
                },
            );
        }
        Ok(Self { expression, evaluator })
    }

    /// Whether the expression is true for the solution `values`. An error counts as false.
    pub fn passes(&self, values: &[(&Variable, Term)]) -> bool {
        let mut expression = self.expression.clone();
        InlineLexicalForms(values).rewrite_expression(&mut expression);
        // The evaluator takes the optimiser's expressions, which only a pattern can be turned into.
        let bind = GraphPattern::Extend {
            inner: Box::default(),
            variable: Variable::new_unchecked("verdict"),
            expression,
        };
        let sparopt::algebra::GraphPattern::Extend { expression, .. } = (&bind).into() else {
            unreachable!("a BIND stays one")
        };
        let values =
            values.iter().map(|(variable, term)| (*variable, with_lowercase_tag(term.clone())));
        self.evaluator.evaluate_effective_boolean_value_expression(&expression, values)
            == Some(true)
    }
}

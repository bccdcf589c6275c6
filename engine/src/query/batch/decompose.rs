//! Splits an expression into the parts that a batch plan computes one after another.
//!
//! A plan remembers a function's values by its inputs, which pays where the inputs have few distinct
//! values. So tests of a term's kind, `LANG`, `DATATYPE` and any part that has only one variable are
//! computed first, and the rest of the expression takes their values as its inputs. So are the
//! condition and the branches of an `IF` with several variables.

use crate::rdf::is_non_canonical;
use crate::sparql::algebra::{self, Rewrite, operands, operands_mut};
use itertools::Itertools;
use oxigraph::model::Variable;
use spargebra::algebra::{Expression, Function as Builtin};

/// Splits `expression` into a function of `?0`, `?1` and so on, and the expressions that give those
/// inputs. Each of those is a variable, or is computed from smaller parts of `expression`.
pub(super) fn decompose(expression: &Expression) -> (Expression, Vec<Expression>) {
    let mut function = expression.clone();
    let mut parts = Vec::new();
    if let Expression::If(condition, yes, no) = &mut function
        && is_choice(expression)
    {
        **condition = as_boolean(condition);
        for operand in [condition, yes, no].into_iter().filter(|operand| !is_constant(operand)) {
            extract(operand, &mut parts);
        }
    } else if !is_function_of_one_term(expression) {
        extract_parts(&mut function, &mut parts);
    }
    let mut variables = NumberInputs(Vec::new());
    variables.rewrite_expression(&mut function);
    let input = |variable: Variable| {
        let part =
            variable.as_str().strip_prefix(PART).and_then(|number| number.parse::<usize>().ok());
        part.map_or(variable.into(), |number| parts[number].clone())
    };
    (function, variables.0.into_iter().map(input).collect())
}

/// The effective boolean value of `expression`.
pub(super) fn as_boolean(expression: &Expression) -> Expression {
    Expression::Not(Expression::Not(expression.clone().into()).into())
}

fn is_constant(expression: &Expression) -> bool {
    matches!(expression, Expression::NamedNode(_) | Expression::Literal(_))
}

/// Whether `expression` is an `IF` whose parts are its condition, as a boolean, and then its branches.
/// A branch that uses a whole term is costly enough to be computed only where it is taken.
pub(super) fn is_choice(expression: &Expression) -> bool {
    // Whether the evaluator keeps such a literal's form depends on the other branch too.
    fn may_be_non_canonical(expression: &Expression) -> bool {
        match expression {
            Expression::Variable(_) => true,
            Expression::Literal(literal) => is_non_canonical(&literal.clone().into()),
            Expression::If(_, yes, no) => may_be_non_canonical(yes) || may_be_non_canonical(no),
            Expression::Coalesce(choices) => choices.iter().any(may_be_non_canonical),
            _ => false,
        }
    }
    matches!(expression, Expression::If(_, yes, no) if uses_whole_term(yes) || uses_whole_term(no))
        && !is_function_of_one_term(expression)
        && !may_be_non_canonical(expression)
}

/// Whether the value of `node` depends on more than its operands, or it may not be known at all.
pub(super) fn is_unsupported(node: algebra::Node<'_>) -> bool {
    use Builtin::{BNode, Custom, Now, Rand, StrUuid, Uuid};
    match node {
        algebra::Node::Expression(Expression::FunctionCall(Custom(name), _)) => {
            !name.as_str().starts_with("http://www.w3.org/2001/XMLSchema#")
        }
        algebra::Node::Expression(expression) => matches!(
            expression,
            Expression::Exists(_)
                | Expression::FunctionCall(BNode | Now | Rand | StrUuid | Uuid, _)
        ),
        algebra::Node::Pattern(_) => true,
    }
}

/// The function and the variable of a call that can be answered from a term's encoding alone.
pub(super) fn as_accessor(expression: &Expression) -> Option<(&Builtin, &Variable)> {
    use Builtin::{Datatype, IsBlank, IsIri, IsLiteral, Lang};
    match expression {
        Expression::FunctionCall(
            function @ (Datatype | IsBlank | IsIri | IsLiteral | Lang),
            arguments,
        ) => match &arguments[..] {
            [Expression::Variable(variable)] => Some((function, variable)),
            _ => None,
        },
        _ => None,
    }
}

/// Whether `expression` needs more of a variable's term than the accessors give.
fn uses_whole_term(expression: &Expression) -> bool {
    as_accessor(expression).is_none()
        && (matches!(expression, Expression::Variable(_) | Expression::Bound(_))
            || operands(expression).into_iter().any(uses_whole_term))
}

/// Whether `expression` has one variable, and uses its whole term.
fn is_function_of_one_term(expression: &Expression) -> bool {
    uses_whole_term(expression)
        && algebra::Node::Expression(expression).mentioned_variables().iter().all_equal()
}

/// The start of the name of a variable that stands for an extracted part. No query can use it.
const PART: &str = "_:part ";

/// Moves the parts of `expression` that are computed on their own to `parts`, and leaves variables.
fn extract_parts(expression: &mut Expression, parts: &mut Vec<Expression>) {
    for operand in operands_mut(expression) {
        // Extracting these would save nothing: they have as many values as their variable.
        let is_trivial =
            matches!(operand, Expression::Variable(_) | Expression::FunctionCall(Builtin::Str, _));
        if as_accessor(operand).is_some()
            || is_choice(operand)
            || !is_trivial && is_function_of_one_term(operand)
        {
            extract(operand, parts);
        } else if !is_trivial {
            extract_parts(operand, parts);
        }
    }
}

/// Moves `operand` to `parts`, unless it is there already, and leaves a variable.
fn extract(operand: &mut Expression, parts: &mut Vec<Expression>) {
    let number = parts.iter().position(|part| part == operand).unwrap_or(parts.len());
    let part =
        std::mem::replace(operand, Variable::new_unchecked(format!("{PART}{number}")).into());
    parts.extend((number == parts.len()).then_some(part));
}

/// Renames an expression's variables to `?0`, `?1` and so on, and lists their old names.
struct NumberInputs(Vec<Variable>);

impl Rewrite for NumberInputs {
    fn expression(&mut self, expression: &mut Expression) {
        if let Expression::Variable(variable) | Expression::Bound(variable) = expression {
            let number = self.0.iter().position(|known| known == variable).unwrap_or(self.0.len());
            let old_name = std::mem::replace(variable, Variable::new_unchecked(number.to_string()));
            self.0.extend((number == self.0.len()).then_some(old_name));
        }
    }
}

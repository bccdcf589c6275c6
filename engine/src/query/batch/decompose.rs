//! Splits an expression into the parts that a batch plan computes one after another.
//!
//! A plan remembers a function's values by its inputs, which pays where the inputs have few distinct
//! values. So tests of a term's kind, `LANG`, `DATATYPE` and any part that has only one variable are
//! computed first, and the rest of the expression takes their values as its inputs.

use crate::sparql::algebra::{self, Rewrite, operands, operands_mut};
use itertools::Itertools;
use oxigraph::model::Variable;
use spargebra::algebra::{Expression, Function as Builtin};

/// Splits `expression` into a function of `?0`, `?1` and so on, and the expressions that give those
/// inputs. Each of those is a variable, or is smaller than `expression`.
pub(super) fn decompose(expression: &Expression) -> (Expression, Vec<Expression>) {
    let mut function = expression.clone();
    let mut parts = Vec::new();
    if !is_function_of_one_term(expression) {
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

/// Whether `expression` has one variable, and needs more of its term than the accessors give.
fn is_function_of_one_term(expression: &Expression) -> bool {
    fn uses_whole_term(expression: &Expression) -> bool {
        as_accessor(expression).is_none()
            && (matches!(expression, Expression::Variable(_) | Expression::Bound(_))
                || operands(expression).into_iter().any(uses_whole_term))
    }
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
        if as_accessor(operand).is_some() || !is_trivial && is_function_of_one_term(operand) {
            let number = parts.iter().position(|part| part == operand).unwrap_or(parts.len());
            let part = std::mem::replace(
                operand,
                Variable::new_unchecked(format!("{PART}{number}")).into(),
            );
            parts.extend((number == parts.len()).then_some(part));
        } else if !is_trivial {
            extract_parts(operand, parts);
        }
    }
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

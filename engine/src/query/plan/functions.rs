//! Rewrites a query where Oxigraph gives a function another value than the standard does:
//!
//! - `BNODE(name)` must give a different blank node in each solution;
//! - `COUNT(expression)` must skip the rows in which the expression is an error;
//! - `GROUP_CONCAT` must give a string without a language tag.

use crate::sparql::algebra::{Node, Rewrite, operands_mut};
use oxigraph::model::Variable;
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, Function, GraphPattern,
};

const SOLUTION_ID_PREFIX: &str = "_:solution";

/// Makes these corrections, and counts the variables that it adds so that each has its own name.
#[derive(Default)]
pub struct StandardFunctions {
    variable_count: usize,
}

fn is_bnode_with_name(node: Node<'_>) -> bool {
    matches!(node, Node::Expression(Expression::FunctionCall(Function::BNode, name)) if !name.is_empty())
}

impl StandardFunctions {
    fn fresh_variable(&mut self, prefix: &str) -> Variable {
        self.variable_count += 1;
        Variable::new_unchecked(format!("{prefix}{}", self.variable_count))
    }

    /// The variable that holds a unique id for each solution under the run of `BIND`s at the top of
    /// `pattern`. It is added if the pattern does not have it yet.
    fn solution_id(&mut self, pattern: &mut GraphPattern) -> Variable {
        match pattern {
            GraphPattern::Extend { variable, .. }
                if variable.as_str().starts_with(SOLUTION_ID_PREFIX) =>
            {
                variable.clone()
            }
            GraphPattern::Extend { inner, .. } => self.solution_id(inner),
            _ => {
                let variable = self.fresh_variable(SOLUTION_ID_PREFIX);
                let expression = Expression::FunctionCall(Function::StrUuid, Vec::new());
                *pattern = GraphPattern::Extend {
                    inner: std::mem::take(pattern).into(),
                    variable: variable.clone(),
                    expression,
                };
                variable
            }
        }
    }
}

/// Turns each `BNODE(name)` in `expression` into `BNODE(MD5(CONCAT(name, ?solution_id)))`.
fn scope_bnode_names(solution_id: &Variable, expression: &mut Expression) {
    operands_mut(expression)
        .into_iter()
        .for_each(|operand| scope_bnode_names(solution_id, operand));
    if let Expression::FunctionCall(Function::BNode, name) = expression
        && !name.is_empty()
    {
        name.push(solution_id.clone().into());
        let scoped_name = Expression::FunctionCall(Function::Concat, std::mem::take(name));
        name.push(Expression::FunctionCall(Function::Md5, vec![scoped_name]));
    }
}

impl Rewrite for StandardFunctions {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        let mut concatenations = Vec::new();
        match pattern {
            GraphPattern::Extend { inner, expression, .. }
                if Node::Expression(expression).any(&mut is_bnode_with_name) =>
            {
                scope_bnode_names(&self.solution_id(inner), expression);
            }
            GraphPattern::Group { inner, aggregates, .. } => {
                for (variable, aggregate) in aggregates {
                    if let AggregateExpression::FunctionCall {
                        name: AggregateFunction::Count,
                        expr,
                        ..
                    } = aggregate
                        && !matches!(expr, Expression::Variable(_))
                    {
                        let variable = self.fresh_variable("_:counted");
                        let expression = std::mem::replace(expr, variable.clone().into());
                        **inner = GraphPattern::Extend {
                            inner: std::mem::take(inner),
                            variable,
                            expression,
                        };
                    }
                    if let AggregateExpression::FunctionCall {
                        name: AggregateFunction::GroupConcat { .. },
                        ..
                    } = aggregate
                    {
                        let tagged = self.fresh_variable("_:tagged");
                        concatenations.push((std::mem::replace(variable, tagged.clone()), tagged));
                    }
                }
            }
            _ => {}
        }
        for (variable, tagged) in concatenations {
            let expression = Expression::FunctionCall(Function::Str, vec![tagged.into()]);
            *pattern = GraphPattern::Extend {
                inner: std::mem::take(pattern).into(),
                variable,
                expression,
            };
        }
    }
}

//! Functions for which Oxigraph gives another value than the standard does.

use crate::sparql::algebra::{Node, Rewrite, operands_mut};
use oxigraph::model::Variable;
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, Function, GraphPattern,
};

const SOLUTION: &str = "_:solution";

/// `BNODE(name)` is another node in each solution, and `GROUP_CONCAT` gives no language tag.
#[derive(Default)]
pub struct Functions {
    variables: usize,
}

fn names_blank_node(node: Node<'_>) -> bool {
    matches!(node, Node::Expression(Expression::FunctionCall(Function::BNode, name)) if !name.is_empty())
}

impl Functions {
    fn variable(&mut self, start: &str) -> Variable {
        self.variables += 1;
        Variable::new_unchecked(format!("{start}{}", self.variables))
    }

    /// What tells the solutions apart that a row of `BIND`s extends.
    fn solution(&mut self, pattern: &mut GraphPattern) -> Variable {
        match pattern {
            GraphPattern::Extend { variable, .. } if variable.as_str().starts_with(SOLUTION) => {
                variable.clone()
            }
            GraphPattern::Extend { inner, .. } => self.solution(inner),
            _ => {
                let (variable, expression) = (
                    self.variable(SOLUTION),
                    Expression::FunctionCall(Function::StrUuid, Vec::new()),
                );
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

fn within(solution: &Variable, expression: &mut Expression) {
    operands_mut(expression).into_iter().for_each(|operand| within(solution, operand));
    if let Expression::FunctionCall(Function::BNode, name) = expression
        && !name.is_empty()
    {
        name.push(solution.clone().into());
        let whole = Expression::FunctionCall(Function::Concat, std::mem::take(name));
        name.push(Expression::FunctionCall(Function::Md5, vec![whole]));
    }
}

impl Rewrite for Functions {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        let mut texts = Vec::new();
        match pattern {
            GraphPattern::Extend { inner, expression, .. }
                if Node::Expression(expression).any(&mut names_blank_node) =>
            {
                within(&self.solution(inner), expression);
            }
            GraphPattern::Group { aggregates, .. } => {
                for (variable, aggregate) in aggregates {
                    if let AggregateExpression::FunctionCall {
                        name: AggregateFunction::GroupConcat { .. },
                        ..
                    } = aggregate
                    {
                        let tagged = self.variable("_:tagged");
                        texts.push((std::mem::replace(variable, tagged.clone()), tagged));
                    }
                }
            }
            _ => {}
        }
        for (variable, tagged) in texts {
            let expression = Expression::FunctionCall(Function::Str, vec![tagged.into()]);
            *pattern = GraphPattern::Extend {
                inner: std::mem::take(pattern).into(),
                variable,
                expression,
            };
        }
    }
}

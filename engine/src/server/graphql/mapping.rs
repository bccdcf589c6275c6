//! Reads mapping files: GraphQL schemas whose directives say where each field's values are.

use crate::sparql::algebra::{has_service, in_scope};
use crate::sparql::parse_query;
use crate::web::live::TypeOutline;
use apollo_compiler::ast::{self, Definition, Directive, FieldDefinition, ObjectTypeExtension};
use apollo_compiler::parser::FileId;
use apollo_compiler::schema::{ExtendedType, ObjectType};
use apollo_compiler::validation::Valid;
use apollo_compiler::{Name, Node};
use itertools::Itertools;
use spargebra::Query;
use spargebra::algebra::GraphPattern;
use std::collections::HashMap;

/// What is served unless other files are named.
const BUILT_IN: [(&str, &str); 2] = [
    ("aggregator.graphql", include_str!("../../../../config/graphql/aggregator.graphql")),
    ("index.graphql", include_str!("../../../../config/graphql/index.graphql")),
];
const RESOURCE: &str = "BIND(IRI(?id) AS ?value) FILTER(BOUND(?value)) FILTER EXISTS { { ?value ?p ?o } UNION { ?s ?p ?value } }";

/// One way to a field's values.
pub(super) enum Way {
    Itself,
    Pattern { pattern: GraphPattern, limit: Option<usize> },
}

pub struct Schema {
    pub(super) valid: Valid<apollo_compiler::Schema>,
    /// For each type and field. The first way that gives a value counts.
    pub(super) ways: HashMap<(Name, Name), Vec<Way>>,
    pub(in crate::server) examples: Vec<(String, String)>,
}

fn argument<'a>(directive: &'a Directive, name: &str) -> &'a str {
    directive.specified_argument_by_name(name).and_then(|own| own.as_str()).unwrap_or_default()
}

/// Each file may add to `Query`, with or without `extend`.
fn parse(name: &str, text: &str) -> Result<ast::Document, String> {
    let mut document =
        ast::Document::parse(text, name).map_err(|invalid| invalid.errors.to_string())?;
    for definition in &mut document.definitions {
        if let Definition::ObjectTypeDefinition(own) = definition
            && own.name == "Query"
        {
            let (name, directives, fields) =
                (own.name.clone(), own.directives.clone(), own.fields.clone());
            *definition = Definition::ObjectTypeExtension(own.same_location(ObjectTypeExtension {
                name,
                implements_interfaces: Vec::new(),
                directives,
                fields,
            }));
        }
    }
    Ok(document)
}

struct Compiler<'a> {
    schema: &'a apollo_compiler::Schema,
    prologues: HashMap<Option<FileId>, String>,
}

fn file_of<T>(node: &Node<T>) -> Option<FileId> {
    node.location().map(|own| own.file_id())
}

impl Compiler<'_> {
    fn pattern(
        &self,
        field: &Node<FieldDefinition>,
        body: &str,
        limit: Option<i32>,
    ) -> Result<Way, String> {
        let text = format!(
            "{}SELECT * {{ {body}\n}}",
            self.prologues.get(&file_of(field)).map_or("", String::as_str)
        );
        let query = parse_query(&text).map_err(|error| error.located(&text))?;
        match query {
            _ if has_service(&query) => Err("SERVICE is not supported".into()),
            Query::Select { pattern: GraphPattern::Project { inner, .. }, .. }
                if in_scope(&inner).iter().any(|own| own.as_str() == "value") =>
            {
                Ok(Way::Pattern { pattern: *inner, limit: limit.map(|own| own.max(0) as usize) })
            }
            _ => Err("the pattern has to give ?value".into()),
        }
    }

    fn ways(&self, field: &Node<FieldDefinition>, may_refer: bool) -> Result<Vec<Way>, String> {
        let (mut ways, mut is_declared) = (Vec::new(), false);
        for own in field.directives.iter() {
            let limit = own.specified_argument_by_name("limit").and_then(|own| own.to_i32());
            match own.name.as_str() {
                "path" => ways.push(self.pattern(
                    field,
                    &format!("?this {} ?value", argument(own, "is")),
                    None,
                )?),
                "pattern" => ways.push(self.pattern(field, argument(own, "is"), limit)?),
                "resource" if field.argument_by_name("id").is_none() => {
                    return Err("@resource needs the argument `id`".into());
                }
                "resource" => ways.push(self.pattern(field, RESOURCE, None)?),
                "self" => ways.push(Way::Itself),
                "like" => {
                    let name = argument(own, "field");
                    let other = name
                        .split_once('.')
                        .and_then(|(owner, name)| self.schema.get_object(owner)?.fields.get(name));
                    let other = other.filter(|_| may_refer).ok_or_else(|| {
                        format!("{name:?} is not a field with directives of its own")
                    })?;
                    ways.extend(self.ways(other, false)?);
                }
                "none" => {}
                _ => continue,
            }
            is_declared = true;
        }
        match field.name.as_str() {
            _ if is_declared => Ok(ways),
            "id" => Ok(vec![Way::Itself]),
            name => self
                .pattern(field, &format!("?this :{name} ?value"), None)
                .map(|own| vec![own])
                .map_err(|_| {
                    "it needs a directive such as @path, or its file the prefix \"\"".into()
                }),
        }
    }

    fn checked(
        &self,
        owner: &ObjectType,
        field: &Node<FieldDefinition>,
    ) -> Result<Vec<Way>, String> {
        let ways = match self.schema.types.get(field.ty.inner_named_type()) {
            Some(ExtendedType::Interface(_) | ExtendedType::Union(_)) => {
                Err("interfaces and unions are not supported".into())
            }
            _ if field.ty.item_type().is_list() => Err("a list of lists is not supported".into()),
            _ if field.arguments.iter().any(|own| {
                own.ty.is_list()
                    || self.schema.get_input_object(own.ty.inner_named_type()).is_some()
            }) =>
            {
                Err("an argument has to be a scalar".into())
            }
            _ if owner.name == "Query" && field.directives.is_empty() => {
                Err("a field of Query needs @resource or @pattern".into())
            }
            _ => self.ways(field, true),
        };
        ways.map_err(|why| {
            let place = field.location().and_then(|own| {
                Some((
                    self.schema.sources.get(&own.file_id())?.path(),
                    own.line_column(&self.schema.sources)?.line,
                ))
            });
            let place = place
                .map(|(file, line)| format!("{}:{line}: ", file.display()))
                .unwrap_or_default();
            format!("{place}{}.{}: {why}", owner.name, field.name)
        })
    }
}

fn objects(schema: &apollo_compiler::Schema) -> impl Iterator<Item = &Node<ObjectType>> {
    schema
        .types
        .values()
        .filter(|own| !own.is_built_in())
        .filter_map(|own| schema.get_object(own.name()))
}

/// A mistake in a mapping file, with its place.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MappingError(String);

impl Schema {
    /// Reads mapping files, given as names and texts. With none, it reads the built-in ones.
    pub fn new(files: &[(String, String)]) -> Result<Self, MappingError> {
        Self::read(files).map_err(MappingError)
    }

    fn read(files: &[(String, String)]) -> Result<Self, String> {
        let files = files
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()))
            .chain(BUILT_IN.into_iter().filter(|_| files.is_empty()));
        let mut builder = apollo_compiler::Schema::builder()
            .parse(include_str!("directives.graphql"), "directives.graphql");
        for (name, text) in files {
            builder = builder.add_ast(&parse(name, text)?);
        }
        let valid = builder.build().map_err(|invalid| invalid.errors.to_string())?;
        let valid = valid.validate().map_err(|invalid| invalid.errors.to_string())?;
        let directives = |name| valid.schema_definition.directives.get_all(name);
        let mut compiler = Compiler { schema: &valid, prologues: HashMap::new() };
        for own in directives("prefix") {
            *compiler.prologues.entry(file_of(own)).or_default() +=
                &format!("PREFIX {}: <{}> ", argument(own, "name"), argument(own, "iri"));
        }
        let fields = objects(&valid)
            .flat_map(|owner| owner.fields.values().map(move |field| (owner, field)));
        let (ways, mistakes): (HashMap<_, _>, Vec<_>) = fields
            .map(|(owner, field)| {
                compiler
                    .checked(owner, field)
                    .map(|ways| ((owner.name.clone(), field.name.clone()), ways))
            })
            .partition_result();
        if !mistakes.is_empty() {
            return Err(mistakes.join("\n"));
        }
        let examples = directives("example")
            .map(|own| (argument(own, "title").into(), argument(own, "query").into()))
            .collect();
        Ok(Self { valid, ways, examples })
    }

    pub(super) fn outline(&self) -> Vec<TypeOutline> {
        let field = |own: &FieldDefinition| {
            let arguments =
                own.arguments.iter().map(|own| format!("{}: {}", own.name, own.ty)).join(", ");
            let arguments = if arguments.is_empty() { arguments } else { format!("({arguments})") };
            (
                format!("{}{arguments}: {}", own.name, own.ty),
                own.description.as_deref().unwrap_or_default().into(),
            )
        };
        objects(&self.valid)
            .map(|own| TypeOutline {
                name: own.name.to_string(),
                fields: own.fields.values().map(|own| field(own)).collect(),
            })
            .collect()
    }
}

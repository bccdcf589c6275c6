//! Reads the *mapping* files of `quadrat serve`: GraphQL schemas whose directives, such as `@path`
//! and `@pattern`, say how to find each field's values in the RDF data. `directives.graphql`
//! declares the directives. In a field's SPARQL pattern, `?this` is the parent object and `?value`
//! a value.

use crate::sparql::algebra::{has_service, in_scope};
use crate::sparql::parse_query;
use crate::web::server_pages::TypeOutline;
use apollo_compiler::ast::{self, Definition, Directive, FieldDefinition, ObjectTypeExtension};
use apollo_compiler::parser::FileId;
use apollo_compiler::schema::{ExtendedType, ObjectType};
use apollo_compiler::validation::Valid;
use apollo_compiler::{Name, Node};
use itertools::Itertools;
use spargebra::Query;
use spargebra::algebra::GraphPattern;
use std::collections::HashMap;

/// The name and the text of each mapping that is served unless `--mapping` is given.
const BUILT_IN_MAPPINGS: [(&str, &str); 2] = [
    ("aggregator.graphql", include_str!("../../../../config/graphql/aggregator.graphql")),
    ("index.graphql", include_str!("../../../../config/graphql/index.graphql")),
];
/// The pattern of `@resource`: the IRI in the argument `id`, if some triple has it.
const RESOURCE_PATTERN: &str = "BIND(IRI(?id) AS ?value) FILTER(BOUND(?value)) FILTER EXISTS { { ?value ?p ?o } UNION { ?s ?p ?value } }";

/// One way to find a field's values, from one directive.
pub(super) enum ValueSource {
    /// The parent object itself.
    Parent,
    /// The first `limit` values of `?value` in a SPARQL pattern.
    Pattern { pattern: GraphPattern, limit: Option<usize> },
}

/// A GraphQL schema, with the means to resolve each of its fields.
pub struct Schema {
    pub(super) valid: Valid<apollo_compiler::Schema>,
    /// The sources for each type and field. The first that gives a value is used.
    pub(super) value_sources: HashMap<(Name, Name), Vec<ValueSource>>,
    /// The title and the query of each `@example`, for the explorer.
    pub(super) examples: Vec<(String, String)>,
}

/// The argument `name` of `directive`, or an empty string.
fn string_argument<'a>(directive: &'a Directive, name: &str) -> &'a str {
    directive.specified_argument_by_name(name).and_then(|value| value.as_str()).unwrap_or_default()
}

/// Parses the mapping file `name`. Its `type Query` becomes an extension, so that each file may add
/// to `Query` with or without `extend`.
fn parse_mapping(name: &str, text: &str) -> Result<ast::Document, String> {
    let mut document =
        ast::Document::parse(text, name).map_err(|invalid| invalid.errors.to_string())?;
    for definition in &mut document.definitions {
        if let Definition::ObjectTypeDefinition(object) = definition
            && object.name == "Query"
        {
            let extension = ObjectTypeExtension {
                name: object.name.clone(),
                implements_interfaces: Vec::new(),
                directives: object.directives.clone(),
                fields: object.fields.clone(),
            };
            *definition = Definition::ObjectTypeExtension(object.same_location(extension));
        }
    }
    Ok(document)
}

/// Compiles the directives of fields to [`ValueSource`]s.
struct FieldCompiler<'a> {
    schema: &'a apollo_compiler::Schema,
    /// The SPARQL `PREFIX` declarations of each file, from its `@prefix` directives.
    prologues: HashMap<Option<FileId>, String>,
}

fn file_of<T>(node: &Node<T>) -> Option<FileId> {
    node.location().map(|span| span.file_id())
}

impl FieldCompiler<'_> {
    /// Parses the SPARQL pattern `body` with the prefixes of the file that defines `field`.
    fn parse_pattern(
        &self,
        field: &Node<FieldDefinition>,
        body: &str,
        limit: Option<i32>,
    ) -> Result<ValueSource, String> {
        let text = format!(
            "{}SELECT * {{ {body}\n}}",
            self.prologues.get(&file_of(field)).map_or("", String::as_str)
        );
        let query = parse_query(&text).map_err(|error| error.message_with_line(&text))?;
        match query {
            _ if has_service(&query) => Err("SERVICE is not supported".into()),
            Query::Select { pattern: GraphPattern::Project { inner, .. }, .. }
                if in_scope(&inner).iter().any(|variable| variable.as_str() == "value") =>
            {
                Ok(ValueSource::Pattern {
                    pattern: *inner,
                    limit: limit.map(|limit| limit.max(0) as usize),
                })
            }
            _ => Err("the pattern has to give ?value".into()),
        }
    }

    /// The sources that the directives of `field` declare. Without directives, `id` is the parent,
    /// and any other field is the property of its name. `allows_like` is false for a field that
    /// `@like` refers to.
    fn value_sources(
        &self,
        field: &Node<FieldDefinition>,
        allows_like: bool,
    ) -> Result<Vec<ValueSource>, String> {
        let mut value_sources = Vec::new();
        let mut is_declared = false;
        for directive in field.directives.iter() {
            let limit =
                directive.specified_argument_by_name("limit").and_then(|value| value.to_i32());
            match directive.name.as_str() {
                "path" => value_sources.push(self.parse_pattern(
                    field,
                    &format!("?this {} ?value", string_argument(directive, "is")),
                    None,
                )?),
                "pattern" => value_sources.push(self.parse_pattern(
                    field,
                    string_argument(directive, "is"),
                    limit,
                )?),
                "resource" if field.argument_by_name("id").is_none() => {
                    return Err("@resource needs the argument `id`".into());
                }
                "resource" => {
                    value_sources.push(self.parse_pattern(field, RESOURCE_PATTERN, None)?)
                }
                "self" => value_sources.push(ValueSource::Parent),
                "like" => {
                    let name = string_argument(directive, "field");
                    let other = name
                        .split_once('.')
                        .and_then(|(owner, name)| self.schema.get_object(owner)?.fields.get(name));
                    let other = other.filter(|_| allows_like).ok_or_else(|| {
                        format!("{name:?} is not a field with directives of its own")
                    })?;
                    value_sources.extend(self.value_sources(other, false)?);
                }
                "none" => {}
                _ => continue,
            }
            is_declared = true;
        }
        match field.name.as_str() {
            _ if is_declared => Ok(value_sources),
            "id" => Ok(vec![ValueSource::Parent]),
            name => self
                .parse_pattern(field, &format!("?this :{name} ?value"), None)
                .map(|source| vec![source])
                .map_err(|_| {
                    "it needs a directive such as @path, or its file the prefix \"\"".into()
                }),
        }
    }

    /// Checks that the type and the arguments of `field` are supported, and returns its sources.
    /// The error names the file, the line and the field.
    fn compile(
        &self,
        owner: &ObjectType,
        field: &Node<FieldDefinition>,
    ) -> Result<Vec<ValueSource>, String> {
        let value_sources = match self.schema.types.get(field.ty.inner_named_type()) {
            Some(ExtendedType::Interface(_) | ExtendedType::Union(_)) => {
                Err("interfaces and unions are not supported".into())
            }
            _ if field.ty.item_type().is_list() => Err("a list of lists is not supported".into()),
            _ if field.arguments.iter().any(|argument| {
                argument.ty.is_list()
                    || self.schema.get_input_object(argument.ty.inner_named_type()).is_some()
            }) =>
            {
                Err("an argument has to be a scalar".into())
            }
            _ if owner.name == "Query" && field.directives.is_empty() => {
                Err("a field of Query needs @resource or @pattern".into())
            }
            _ => self.value_sources(field, true),
        };
        value_sources.map_err(|reason| {
            let location = field.location().and_then(|span| {
                Some((
                    self.schema.sources.get(&span.file_id())?.path(),
                    span.line_column(&self.schema.sources)?.line,
                ))
            });
            let location = location
                .map(|(file, line)| format!("{}:{line}: ", file.display()))
                .unwrap_or_default();
            format!("{location}{}.{}: {reason}", owner.name, field.name)
        })
    }
}

/// The object types that the mappings define.
fn object_types(schema: &apollo_compiler::Schema) -> impl Iterator<Item = &Node<ObjectType>> {
    schema
        .types
        .values()
        .filter(|definition| !definition.is_built_in())
        .filter_map(|definition| schema.get_object(definition.name()))
}

/// The errors in the mapping files, each with its location.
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
            .chain(BUILT_IN_MAPPINGS.into_iter().filter(|_| files.is_empty()));
        let mut builder = apollo_compiler::Schema::builder()
            .parse(include_str!("directives.graphql"), "directives.graphql");
        for (name, text) in files {
            builder = builder.add_ast(&parse_mapping(name, text)?);
        }
        let valid = builder.build().map_err(|invalid| invalid.errors.to_string())?;
        let valid = valid.validate().map_err(|invalid| invalid.errors.to_string())?;
        let directives = |name| valid.schema_definition.directives.get_all(name);
        let mut compiler = FieldCompiler { schema: &valid, prologues: HashMap::new() };
        for directive in directives("prefix") {
            *compiler.prologues.entry(file_of(directive)).or_default() += &format!(
                "PREFIX {}: <{}> ",
                string_argument(directive, "name"),
                string_argument(directive, "iri")
            );
        }
        let fields = object_types(&valid)
            .flat_map(|owner| owner.fields.values().map(move |field| (owner, field)));
        let (value_sources, errors): (HashMap<_, _>, Vec<_>) = fields
            .map(|(owner, field)| {
                compiler
                    .compile(owner, field)
                    .map(|value_sources| ((owner.name.clone(), field.name.clone()), value_sources))
            })
            .partition_result();
        if !errors.is_empty() {
            return Err(errors.join("\n"));
        }
        let examples = directives("example")
            .map(|directive| {
                (
                    string_argument(directive, "title").into(),
                    string_argument(directive, "query").into(),
                )
            })
            .collect();
        Ok(Self { valid, value_sources, examples })
    }

    /// The types and their fields, for the explorer.
    pub(super) fn outline(&self) -> Vec<TypeOutline> {
        let outline_field = |field: &FieldDefinition| {
            let arguments = field
                .arguments
                .iter()
                .map(|argument| format!("{}: {}", argument.name, argument.ty))
                .join(", ");
            let arguments = if arguments.is_empty() { arguments } else { format!("({arguments})") };
            let declaration = format!("{}{arguments}: {}", field.name, field.ty);
            (declaration, field.description.as_deref().unwrap_or_default().into())
        };
        object_types(&self.valid)
            .map(|object| TypeOutline {
                name: object.name.to_string(),
                fields: object.fields.values().map(|field| outline_field(field)).collect(),
            })
            .collect()
    }
}

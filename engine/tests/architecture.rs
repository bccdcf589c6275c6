//! Checks the structure of `engine/src`: each module uses only those on lower rows of the table in
//! `docs/architecture.md`, and no files use each other in a circle. The sources are parsed with
//! `syn`.

use itertools::Itertools;
use petgraph::graph::DiGraph;
use std::collections::{BTreeMap, BTreeSet};
use syn::punctuated::Punctuated;
use syn::visit::Visit;

/// A path from the crate's root, such as `["store", "disk", "Writer"]`.
type Path = Vec<String>;

/// The imports of one source file, and the paths that it uses. Modules named `tests` are skipped.
#[derive(Default)]
struct SourceFile {
    /// The imported paths as they are written, by the name that the import gives them.
    imports: BTreeMap<String, Path>,
    /// The paths in code and in private imports, as they are written.
    used: Vec<Path>,
    /// The paths in re-exports, which do not count as uses.
    reexported: Vec<Path>,
}

impl SourceFile {
    /// Records each leaf of a `use` tree. `prefix` is the path that leads to `tree`.
    fn import(&mut self, prefix: &[String], tree: &syn::UseTree, is_reexport: bool) {
        let path_to = |name: &syn::Ident| {
            let name = Some(name.to_string()).filter(|name| name != "self");
            prefix.iter().cloned().chain(name).collect_vec()
        };
        let (name, path) = match tree {
            syn::UseTree::Path(path) => {
                return self.import(&path_to(&path.ident), &path.tree, is_reexport);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(prefix, tree, is_reexport));
            }
            syn::UseTree::Glob(_) => ("*".into(), prefix.to_vec()),
            syn::UseTree::Name(name) => (path_to(&name.ident).pop().unwrap(), path_to(&name.ident)),
            syn::UseTree::Rename(name) => (name.rename.to_string(), path_to(&name.ident)),
        };
        (if is_reexport { &mut self.reexported } else { &mut self.used }).push(path.clone());
        self.imports.insert(name, path);
    }
}

impl Visit<'_> for SourceFile {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&[], &item.tree, !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            syn::visit::visit_item_mod(self, item);
        }
    }

    /// Ignores the path in `pub(in path)`, which is not a use.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    /// Visits a macro's arguments, if they parse as a list of expressions.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments =
            call.parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }
}

/// The library's files, by the paths of their modules.
struct Sources(BTreeMap<Path, SourceFile>);

impl Sources {
    /// Parses every file apart from `lib.rs` and `main.rs`.
    fn read() -> Self {
        let entries = walkdir::WalkDir::new("engine/src").into_iter().map(Result::unwrap);
        let files = entries.filter_map(|entry| {
            let name = entry.path().to_str()?.strip_prefix("engine/src/")?.strip_suffix(".rs")?;
            let module = name.split('/').filter(|&part| part != "mod").map(String::from).collect();
            let mut file = SourceFile::default();
            file.visit_file(
                &syn::parse_file(&std::fs::read_to_string(entry.path()).unwrap()).unwrap(),
            );
            (!["lib", "main"].contains(&name)).then_some((module, file))
        });
        Self(files.collect())
    }

    /// The module that defines what `path` names in `module`, following imports and re-exports.
    /// `None` for an item that is imported from another crate.
    fn defining_module(&self, module: &[String], path: &[String]) -> Option<Path> {
        let Some((first, rest)) = path.split_first() else { return Some(module.into()) };
        let child = [module, std::slice::from_ref(first)].concat();
        let import = self.0.get(module).and_then(|file| file.imports.get(first));
        match (first.as_str(), import) {
            ("crate", _) => self.defining_module(&[], rest),
            ("super", _) => self.defining_module(&module[..module.len() - 1], rest),
            _ if !rest.is_empty() && self.0.contains_key(&child) => {
                self.defining_module(&child, rest)
            }
            (_, Some(import)) if import[0] != *first => {
                let is_in_this_crate = ["crate", "super"].contains(&&*import[0])
                    || self.0.contains_key(&[module, &import[..1]].concat());
                self.defining_module(module, &[import, rest].concat()).filter(|_| is_in_this_crate)
            }
            _ if self.0.contains_key(&child) => Some(child),
            _ => Some(module.into()),
        }
    }

    /// Each pair of a file and another file that defines one of the paths that `paths` selects in
    /// the first.
    fn edges(&self, paths: impl Fn(&SourceFile) -> &[Path]) -> BTreeSet<(Path, Path)> {
        let edges = self.0.iter().flat_map(|(module, file)| {
            // A lone name in lower case may be a variable that is called like a module.
            let paths = paths(file)
                .iter()
                .filter(|path| path.len() > 1 || path[0].starts_with(char::is_uppercase));
            paths.filter_map(|path| Some((module.clone(), self.defining_module(module, path)?)))
        });
        edges.filter(|(user, definer)| user != definer && !definer.is_empty()).collect()
    }
}

#[test]
fn each_module_uses_only_those_on_lower_rows() {
    let table = regex::Regex::new(r"(?m)^\| (\d+) \| `(\w+)` \|").unwrap();
    let page = std::fs::read_to_string("docs/architecture.md").unwrap();
    let rows: BTreeMap<_, u8> = table
        .captures_iter(&page)
        .map(|row| (row[2].to_owned(), row[1].parse().unwrap()))
        .collect();
    let sources = Sources::read();
    assert_eq!(
        sources.0.keys().map(|module| &module[0]).dedup().collect_vec(),
        rows.keys().collect_vec()
    );
    let edges = &sources.edges(|file| &file.used) | &sources.edges(|file| &file.reexported);
    assert!(edges.len() > 500, "only {} uses were found", edges.len());
    let upward = edges
        .iter()
        .filter(|(user, definer)| user[0] != definer[0] && rows[&user[0]] <= rows[&definer[0]]);
    let upward = upward
        .map(|(user, definer)| format!("{} uses {}", user.join("::"), definer.join("::")))
        .join("\n");
    assert!(upward.is_empty(), "\n{upward}");
}

#[test]
fn no_files_use_each_other_in_a_circle() {
    let sources = Sources::read();
    let mut graph = DiGraph::<String, ()>::new();
    let nodes: BTreeMap<_, _> =
        sources.0.keys().map(|module| (module, graph.add_node(module.join("::")))).collect();
    graph.extend_with_edges(
        sources
            .edges(|file| &file.used)
            .iter()
            .map(|(user, definer)| (nodes[user], nodes[definer])),
    );
    let circles = petgraph::algo::tarjan_scc(&graph).into_iter().filter(|files| files.len() > 1);
    let describe = |circle: Vec<_>| {
        let uses = |&file| {
            graph
                .neighbors(file)
                .filter(|other| circle.contains(other))
                .map(|other| &graph[other])
                .join(", ")
        };
        circle.iter().map(|file| format!("{} uses {}\n", graph[*file], uses(file))).join("")
    };
    let circles = circles.map(describe).join("\n");
    assert!(circles.is_empty(), "\n{circles}");
}

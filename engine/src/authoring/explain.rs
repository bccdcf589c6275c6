//! `quadrat rules explain`: shows what a rule set would do, as an indented outline or as a Mermaid
//! flowchart. An *asset* is a manifest, an entry or an action.

use crate::manifest::{Asset, AssetId, Phase, Plan, Role};
use crate::source::Select;
use crate::sparql::{EndpointBinding, Layout, fit_to_layout};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

/// The non-empty lists of assets that `asset` leads to, each with its label in the output.
fn labelled_lists(asset: &Asset) -> Vec<(&'static str, &[AssetId])> {
    let mut lists: Vec<(_, &[AssetId])> = vec![("first requires", &asset.required)];
    match &asset.role {
        Role::Manifest { entries, includes, finally, .. } => {
            lists.extend([("entries", &entries[..]), ("includes", includes), ("finally", finally)])
        }
        Role::Entry { test: None, on_success, .. } => lists.push(("then", on_success)),
        Role::Entry { on_success, on_failure, .. } => {
            lists.extend([("on success", &on_success[..]), ("on failure", on_failure)])
        }
        Role::Action(action) => lists.push(("if there is no complete result", &action.fallback)),
        Role::Broken => {}
    }
    lists.retain(|(_, members)| !members.is_empty());
    lists
}

/// The display name of `asset`: its IRI relative to the plan's first file, and its title.
fn label(plan: &Plan, asset: &Asset) -> String {
    let folder = plan.files.first().and_then(|file| Some(&file.iri[..=file.iri.rfind('/')?]));
    let name = asset.iri.strip_prefix(folder.unwrap_or_default()).unwrap_or(&asset.iri);
    match &asset.title {
        Some(title) => format!("{name}: {}", title.split_whitespace().join(" ")),
        None => name.into(),
    }
}

/// An outline of the rules in the order in which they run, with the queries that they would send to
/// `endpoint`.
pub fn explain(plans: &[Arc<Plan>; 3], endpoint: &NamedNode) -> String {
    let mut text = String::new();
    for (phase, plan) in
        Phase::ALL.into_iter().zip(plans).filter(|(_, plan)| !plan.roots.is_empty())
    {
        let when = match phase {
            Phase::Pre => "once, first",
            Phase::Main => "for each endpoint",
            Phase::Post => "once, on the whole index",
        };
        let _ = writeln!(text, "The {} rules run {when}:\n", phase.name());
        let mut seen = HashSet::new();
        for &root in &plan.roots {
            write_outline(plan, root, 0, EndpointBinding(endpoint), &mut seen, &mut text);
        }
        text.push('\n');
    }
    text
}

/// Appends to `text` the asset `id`, its remote queries and the assets that it leads to. An asset
/// that is already in `seen` is only named. `binding` puts the endpoint's URL into queries.
fn write_outline(
    plan: &Plan,
    id: AssetId,
    depth: usize,
    binding: EndpointBinding<'_>,
    seen: &mut HashSet<AssetId>,
    text: &mut String,
) {
    let asset = &plan.assets[id];
    let indent = "  ".repeat(depth);
    let is_repeat = !seen.insert(id);
    let kind = match &asset.role {
        _ if is_repeat => "as above",
        Role::Manifest { .. } => "manifest",
        Role::Entry { test: Some(test), .. } if test.is_check => "check",
        Role::Entry { test: Some(_), .. } => "test",
        Role::Entry { .. } => "entry",
        Role::Action(_) => "action",
        Role::Broken => "skipped",
    };
    let _ = writeln!(text, "{indent}[{kind}] {}", label(plan, asset));
    if is_repeat {
        return;
    }
    for body in asset.queries().iter().flat_map(|query| &query.statement.services) {
        let target = binding.bind_placeholders(&body.target);
        let inputs = if body.inputs().is_empty() {
            String::new()
        } else {
            format!(", with values for {}", body.inputs().iter().join(" "))
        };
        let _ = writeln!(text, "{indent}  sends to {target}{inputs}:");
        let select = Select {
            prologue: binding.bind_placeholders(&body.prologue),
            body: fit_to_layout(
                &body.text(&[], &[], |text| binding.bind_placeholders(text)),
                &Layout::default(),
            ),
            variables: body.needed_variables.clone().unwrap_or_default(),
            distinct: body.needed_variables.as_ref().is_some_and(|needed| !needed.is_empty()),
            ..Select::default()
        };
        for line in select.text(None).lines().map(str::trim).filter(|line| !line.is_empty()) {
            let _ = writeln!(text, "{indent}  | {line}");
        }
    }
    for (list_label, members) in labelled_lists(asset) {
        let _ = writeln!(text, "{indent}  {list_label}:");
        for &member in members {
            write_outline(plan, member, depth + 2, binding, seen, text);
        }
    }
}

/// The rules as a Mermaid flowchart.
pub fn mermaid(plans: &[Arc<Plan>; 3]) -> String {
    let mut text = String::from("flowchart LR\n");
    for (phase, plan) in
        Phase::ALL.into_iter().zip(plans).filter(|(_, plan)| !plan.roots.is_empty())
    {
        let phase = phase.name();
        let _ = writeln!(text, "  subgraph {phase}");
        for (id, asset) in plan.assets.iter().enumerate() {
            let is_plain =
                |character: char| character.is_alphanumeric() || " .,:/_-".contains(character);
            let label = label(plan, asset)
                .chars()
                .map(|character| {
                    if is_plain(character) {
                        character.into()
                    } else {
                        format!("#{};", u32::from(character))
                    }
                })
                .join("");
            let (open, close) = if matches!(asset.role, Role::Entry { test: Some(_), .. }) {
                ("{{", "}}")
            } else {
                ("[", "]")
            };
            let _ = writeln!(text, "    {phase}{id}{open}\"{label}\"{close}");
            for (list_label, member) in
                labelled_lists(asset).into_iter().flat_map(|(list_label, members)| {
                    members.iter().map(move |member| (list_label, member))
                })
            {
                let _ = writeln!(text, "    {phase}{id} -->|{list_label}| {phase}{member}");
            }
        }
        text.push_str("  end\n");
    }
    text
}

//! Shows what a rule set would do.

use crate::manifest::{Asset, AssetId, Phase, Plan, Role};
use crate::source::Select;
use crate::sparql::{Binding, Layout, fit};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

/// The lists of `asset`, each with the words for it.
fn lists(asset: &Asset) -> Vec<(&'static str, &[AssetId])> {
    let mut lists: Vec<(_, &[AssetId])> = vec![("first requires", &asset.required)];
    match &asset.role {
        Role::Manifest { entries, includes, finally, .. } => {
            lists.extend([("entries", &entries[..]), ("includes", includes), ("finally", finally)])
        }
        Role::Entry { test: None, on_success, .. } => lists.push(("then", on_success)),
        Role::Entry { on_success, on_failure, .. } => {
            lists.extend([("on success", &on_success[..]), ("on failure", on_failure)])
        }
        Role::Action(action) => lists.push(("if there is no whole answer", &action.fallback)),
        Role::Broken => {}
    }
    lists.retain(|(_, members)| !members.is_empty());
    lists
}

/// `asset`'s IRI, without the folder of the plan's first file, and its title.
fn label(plan: &Plan, asset: &Asset) -> String {
    let folder = plan.files.first().and_then(|file| Some(&file.iri[..=file.iri.rfind('/')?]));
    let name = asset.iri.strip_prefix(folder.unwrap_or_default()).unwrap_or(&asset.iri);
    match &asset.title {
        Some(title) => format!("{name}: {}", title.split_whitespace().join(" ")),
        None => name.into(),
    }
}

/// The rules in the order in which they run, with the queries that they would send to `endpoint`.
pub fn explain(plans: &[Arc<Plan>; 3], endpoint: &NamedNode) -> String {
    let mut text = String::new();
    for (phase, plan) in
        Phase::ALL.into_iter().zip(plans).filter(|(_, plan)| !plan.roots.is_empty())
    {
        let when = ["once, first", "for each endpoint", "once, on the whole index"][phase as usize];
        let _ = writeln!(text, "The {} rules run {when}:\n", phase.name());
        let mut seen = HashSet::new();
        for &root in &plan.roots {
            outline(plan, root, 0, Binding(endpoint), &mut seen, &mut text);
        }
        text.push('\n');
    }
    text
}

fn outline(
    plan: &Plan,
    id: AssetId,
    depth: usize,
    binding: Binding<'_>,
    seen: &mut HashSet<AssetId>,
    text: &mut String,
) {
    let (asset, indent) = (&plan.assets[id], "  ".repeat(depth));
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
        let target = binding.text(&body.target);
        let inputs = if body.inputs().is_empty() {
            String::new()
        } else {
            format!(", with values for {}", body.inputs().iter().join(" "))
        };
        let _ = writeln!(text, "{indent}  sends to {target}{inputs}:");
        let select = Select {
            prologue: binding.text(&body.prologue),
            body: fit(&body.text(&[], &[], |text| binding.text(text)), &Layout::default()),
            variables: body.needed.clone().unwrap_or_default(),
            distinct: body.needed.as_ref().is_some_and(|needed| !needed.is_empty()),
            ..Select::default()
        };
        for line in select.text(None).lines().map(str::trim).filter(|line| !line.is_empty()) {
            let _ = writeln!(text, "{indent}  | {line}");
        }
    }
    for (words, members) in lists(asset) {
        let _ = writeln!(text, "{indent}  {words}:");
        members.iter().for_each(|&member| outline(plan, member, depth + 2, binding, seen, text));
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
            let is_plain = |c: char| c.is_alphanumeric() || " .,:/_-".contains(c);
            let label = label(plan, asset)
                .chars()
                .map(|c| if is_plain(c) { c.into() } else { format!("#{};", u32::from(c)) })
                .join("");
            let (open, close) = if matches!(asset.role, Role::Entry { test: Some(_), .. }) {
                ("{{", "}}")
            } else {
                ("[", "]")
            };
            let _ = writeln!(text, "    {phase}{id}{open}\"{label}\"{close}");
            for (words, member) in lists(asset)
                .into_iter()
                .flat_map(|(words, members)| members.iter().map(move |m| (words, m)))
            {
                let _ = writeln!(text, "    {phase}{id} -->|{words}| {phase}{member}");
            }
        }
        text.push_str("  end\n");
    }
    text
}

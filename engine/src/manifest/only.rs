//! Finds one rule in a plan by name, and narrows the plan to it, for `quadrat run --only`. An
//! *asset* is a manifest, an entry or an action.

use super::plan::{AssetId, Plan, Role};
use itertools::Itertools;

impl Plan {
    /// The assets that `name` matches: as an IRI, as the end of one with or without `.ttl`, or as a
    /// title.
    pub fn find_assets(&self, name: &str) -> Vec<AssetId> {
        let name = name.trim_start_matches("./");
        let ends_with_name = |iri: &str| {
            [iri, iri.trim_end_matches(".ttl")].iter().any(|iri| {
                iri.strip_suffix(name).is_some_and(|start| {
                    start.is_empty() || start.ends_with(['/', '#']) || name.starts_with('#')
                })
            })
        };
        let has_title = |title: &Option<String>| {
            title.as_ref().is_some_and(|title| title.eq_ignore_ascii_case(name))
        };
        self.assets
            .iter()
            .positions(|asset| ends_with_name(&asset.iri) || has_title(&asset.title))
            .collect()
    }

    /// Makes the plan run only the assets `rule`, with those that they require and lead to.
    ///
    /// A rule that is reached under several sets of macros is several assets. The tests that choose
    /// between them are then kept too.
    pub fn narrow(&mut self, rule: &[AssetId]) {
        if let [_] = rule {
            self.roots = rule.to_vec();
            return;
        }
        let mut leads_to_rule = vec![None; self.assets.len()];
        for root in self.roots.clone() {
            self.prune(root, rule, &mut leads_to_rule);
        }
        self.roots.retain(|&root| leads_to_rule[root] == Some(true));
        if self.roots.is_empty() {
            self.roots.extend(rule.first());
        }
    }

    /// Removes the branches under the asset `id` that do not lead to `rule`, and returns whether
    /// any does. `leads_to_rule` caches that result for each asset.
    fn prune(&mut self, id: AssetId, rule: &[AssetId], leads_to_rule: &mut [Option<bool>]) -> bool {
        if let Some(leads) = leads_to_rule[id].or(rule.contains(&id).then_some(true)) {
            leads_to_rule[id] = Some(leads);
            return leads;
        }
        let listed = self.assets[id].successors().split_off(self.assets[id].required.len());
        let kept =
            listed.into_iter().filter(|&next| self.prune(next, rule, leads_to_rule)).collect_vec();
        let lists = match &mut self.assets[id].role {
            Role::Manifest { entries, includes, finally, .. } => vec![entries, includes, finally],
            Role::Entry { on_success, on_failure, .. } => vec![on_success, on_failure],
            Role::Action(_) | Role::Broken => Vec::new(),
        };
        // An asset that does not lead to the rule may still be required by it, and keeps its lists.
        if !kept.is_empty() {
            lists.into_iter().for_each(|list| list.retain(|member| kept.contains(member)));
        }
        leads_to_rule[id] = Some(!kept.is_empty());
        !kept.is_empty()
    }
}

//! Narrows a plan to one rule.

use super::{AssetId, Plan, Role};
use itertools::Itertools;

impl Plan {
    /// The assets that `name` stands for: by IRI, by the end of one, or by title.
    pub fn find(&self, name: &str) -> Vec<AssetId> {
        let name = name.trim_start_matches("./");
        let is_end = |iri: &str| {
            [iri, iri.trim_end_matches(".ttl")].iter().any(|iri| {
                iri.strip_suffix(name).is_some_and(|start| {
                    start.is_empty() || start.ends_with(['/', '#']) || name.starts_with('#')
                })
            })
        };
        let is_titled = |title: &Option<String>| {
            title.as_ref().is_some_and(|title| title.eq_ignore_ascii_case(name))
        };
        self.assets
            .iter()
            .positions(|asset| is_end(&asset.iri) || is_titled(&asset.title))
            .collect()
    }

    /// Leaves only `rule`, with what it requires and leads to.
    ///
    /// A rule that stands under several sets of macros is several assets. Then the tests that
    /// choose between them stay too.
    pub fn narrow(&mut self, rule: &[AssetId]) {
        if let [_] = rule {
            self.roots = rule.to_vec();
            return;
        }
        let mut leads_there = vec![None; self.assets.len()];
        for root in self.roots.clone() {
            self.prune(root, rule, &mut leads_there);
        }
        self.roots.retain(|&root| leads_there[root] == Some(true));
        if self.roots.is_empty() {
            self.roots.extend(rule.first());
        }
    }

    fn prune(&mut self, id: AssetId, rule: &[AssetId], leads_there: &mut [Option<bool>]) -> bool {
        if let Some(known) = leads_there[id].or(rule.contains(&id).then_some(true)) {
            leads_there[id] = Some(known);
            return known;
        }
        let listed = self.assets[id].next().split_off(self.assets[id].required.len());
        let kept =
            listed.into_iter().filter(|&next| self.prune(next, rule, leads_there)).collect_vec();
        let lists = match &mut self.assets[id].role {
            Role::Manifest { entries, includes, finally, .. } => vec![entries, includes, finally],
            Role::Entry { on_success, on_failure, .. } => vec![on_success, on_failure],
            Role::Action(_) | Role::Broken => Vec::new(),
        };
        // What does not lead there may yet be required by the rule, and has to stay whole.
        if !kept.is_empty() {
            lists.into_iter().for_each(|list| list.retain(|member| kept.contains(member)));
        }
        *leads_there[id].insert(!kept.is_empty())
    }
}

//! Each rule is needed: a compactor that breaks it leaves another catalog than single events do.

#[path = "../../../../tests/support/compaction.rs"]
mod compaction;
#[path = "../../../../tests/support/live.rs"]
mod live;

use std::time::Duration;

use compaction::{arrivals, catalog_after, tangle};

use super::{Compactor, Rule};

const PATIENCE: Duration = Duration::from_secs(120);

impl Compactor {
    fn breaking(self, rule: Rule) -> Self {
        Self { broken_rule: Some(rule), ..self }
    }

    pub(super) fn enforces(&self, rule: Rule) -> bool {
        self.broken_rule != Some(rule)
    }
}

#[test]
fn each_rule_is_needed() {
    let events: Vec<_> = (0..60).flat_map(|seed| tangle("m", seed, 25)).map(|it| it.to_string()).collect();
    let one_by_one = catalog_after(|_| events.clone());
    let is_needed = |rule: &Rule| {
        let catalog = |crashes| {
            catalog_after(|schema| arrivals(&events, schema, || Compactor::default().breaking(*rule), crashes))
        };
        catalog(false) != one_by_one || catalog(true) != one_by_one
    };
    use Rule::*;
    let rules = [
        OtherUser,
        OtherType,
        ChangesLink,
        ContradictsFarEnd,
        TakesLink,
        MayDeleteNamedChild,
        TouchesChangedTable,
        FillsShell,
    ];
    assert_eq!(rules.into_iter().filter(|rule| !is_needed(rule)).collect::<Vec<_>>(), []);

    // Only the real Atlas merges structs field by field, so here it is enough that the rule changes what is sent.
    catalog_after(|schema| {
        let sent = |new: fn() -> Compactor| arrivals(&events, schema, new, false);
        assert_ne!(sent(Compactor::default), sent(|| Compactor::default().breaking(PartOfStruct)));
        Vec::new()
    });
}

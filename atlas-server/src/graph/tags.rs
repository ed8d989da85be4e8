//! Classifications and labels.

use atlas_model::catalog::TypeCategory;
use atlas_model::{Classification, Object};

use super::origin::Origin;
use crate::fault::{BAD_PARAMETERS, INVALID_ENTITY, Result, refuse};
use crate::json::{fields, fill};
use crate::store::{Node, Tx};

/// The entities from which tags flow to this one, and that have some.
const TAG_SOURCES: &str = "
    WITH RECURSIVE upstream (id) AS (
        SELECT ?1 WHERE EXISTS (SELECT 1 FROM tag_sources)
        UNION SELECT end1 FROM links JOIN upstream ON end2 = upstream.id WHERE is_active AND propagate_tags IN ('ONE_TO_TWO', 'BOTH')
        UNION SELECT end2 FROM links JOIN upstream ON end1 = upstream.id WHERE is_active AND propagate_tags IN ('TWO_TO_ONE', 'BOTH')
    )
    SELECT id, json FROM upstream JOIN tag_sources ON entity = id JOIN entities USING (id) WHERE id != ?1";

const MAX_LABEL_CHARS: usize = 50;
const MAX_CUSTOM_KEY_CHARS: usize = 50;
const FIRST_CJK_CHAR: char = '\u{2E80}';

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LabelChange {
    Add,
    Set,
    Remove,
}

impl Tx<'_> {
    /// Its own, and then those that propagate to it.
    pub fn tags_of(&self, node: &Node) -> Result<Vec<Classification>> {
        let sources = self.rows(TAG_SOURCES, [node.id], Node::read)?;
        let propagated = sources
            .into_iter()
            .flat_map(|source| source.entity.classifications)
            .filter(|tag| tag.propagate == Some(true));
        Ok(node.entity.classifications.iter().cloned().chain(propagated).collect())
    }

    pub fn add_tags(&self, node: &mut Node, tags: Vec<Classification>, origin: Origin) -> Result<()> {
        for mut tag in tags {
            if node.entity.classifications.iter().any(|known| known.type_name == tag.type_name) {
                refuse!(
                    BAD_PARAMETERS,
                    "invalid parameters: entity: {}, already associated with classification: {}",
                    node.guid(),
                    tag.type_name
                );
            }
            match self.check_tag(&tag, true) {
                // Atlas does not validate the values of a tag that comes with its entity from a hook.
                Err(fault) if fault.code == INVALID_ENTITY && origin != Origin::Rest => {}
                checked => tag.attributes = checked?,
            }
            tag.propagate.get_or_insert(origin == Origin::Rest);
            tag.extra.extend(fields! { "entityGuid": node.guid(), "entityStatus": "ACTIVE" });
            fill(&mut tag.extra, fields! { "removePropagationsOnEntityDelete": false });
            node.entity.classifications.push(tag.clone());
            self.save_tags(node, "CLASSIFICATION_ADD", format!("Added classification: {tag}"))?;
        }
        Ok(())
    }

    pub fn update_tags(&self, node: &mut Node, tags: Vec<Classification>) -> Result<()> {
        for tag in tags {
            let attributes = self.check_tag(&tag, false)?;
            let at = position(node, &tag.type_name)?;
            let known = &mut node.entity.classifications[at];
            known.attributes.extend(attributes);
            known.propagate = tag.propagate.or(known.propagate);
            let details = format!("Updated classification: {known}");
            self.save_tags(node, "CLASSIFICATION_UPDATE", details)?;
        }
        Ok(())
    }

    pub fn remove_tag(&self, node: &mut Node, name: &str) -> Result<()> {
        let at = position(node, name)?;
        node.entity.classifications.remove(at);
        self.save_tags(node, "CLASSIFICATION_DELETE", format!("Deleted classification: {name}"))
    }

    fn check_tag(&self, tag: &Classification, is_whole: bool) -> Result<Object> {
        let Some(own_type) = self.types.get(&tag.type_name, TypeCategory::Classification) else {
            refuse!("404-00-008", "Given classification {} was invalid", tag.type_name);
        };
        let mut faults = Vec::new();
        let attributes = self.types.coerce_all(own_type, &tag.attributes, is_whole, &mut faults);
        if !faults.is_empty() {
            refuse!(INVALID_ENTITY, "Invalid instance creation/updation parameters passed : {}", faults.join(", "));
        }
        Ok(attributes)
    }

    fn save_tags(&self, node: &mut Node, action: &str, details: String) -> Result<()> {
        self.save(node)?;
        if node.entity.classifications.iter().any(|tag| tag.propagate == Some(true)) {
            self.execute("REPLACE INTO tag_sources VALUES (?)", [node.id])?;
        } else {
            self.execute("DELETE FROM tag_sources WHERE entity = ?", [node.id])?;
        }
        self.audit(node.guid(), action, details)?;
        self.publish(node, action)
    }

    pub fn change_labels(&self, node: &mut Node, change: LabelChange, given: Vec<String>) -> Result<()> {
        check_labels(&given)?;
        let old = std::mem::take(&mut node.entity.labels);
        let mut added = Vec::new();
        if change != LabelChange::Remove {
            added.extend(given.iter().filter(|label| !old.contains(label)).cloned());
            added.sort();
            added.dedup();
        }
        let (kept, removed): (Vec<_>, Vec<_>) = old.into_iter().partition(|label| match change {
            LabelChange::Add => true,
            LabelChange::Set => given.contains(label),
            LabelChange::Remove => !given.contains(label),
        });
        if !added.is_empty() {
            self.audit(node.guid(), "LABEL_ADD", format!("Added labels: {}", added.join(" ")))?;
        }
        if !removed.is_empty() {
            self.audit(node.guid(), "LABEL_DELETE", format!("Deleted labels: {}", removed.join(" ")))?;
        }
        node.entity.labels = kept;
        node.entity.labels.extend(added);
        self.save(node)
    }
}

fn position(node: &Node, name: &str) -> Result<usize> {
    match node.entity.classifications.iter().position(|tag| tag.type_name == name) {
        Some(at) => Ok(at),
        None if node.entity.classifications.is_empty() => {
            refuse!("404-00-003", "No classifications associated with entity: {}", node.guid())
        }
        None => refuse!("400-00-06D", "Classification {name} is not associated with entity"),
    }
}

/// Letters, digits, `_`, `-` and CJK.
fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c) || (c >= FIRST_CJK_CHAR && c.is_alphabetic()))
}

pub(super) fn check_labels(labels: &[String]) -> Result<()> {
    for label in labels {
        if label.chars().count() > MAX_LABEL_CHARS {
            refuse!("400-00-08F", "Invalid label: {label}, label size should not be greater than {MAX_LABEL_CHARS}");
        } else if !is_plain(label) {
            refuse!("400-00-090", "Invalid label: {label}, label should contain alphanumeric characters, _ or -");
        }
    }
    Ok(())
}

pub(super) fn check_custom_attributes(attributes: &Object) -> Result<()> {
    for key in attributes.keys() {
        if key.chars().count() > MAX_CUSTOM_KEY_CHARS {
            refuse!(
                "400-00-08C",
                "Invalid key: {key} in custom attribute, key size should not be greater than {MAX_CUSTOM_KEY_CHARS}"
            );
        } else if !is_plain(key) {
            refuse!(
                "400-00-08D",
                "Invalid key: {key} in custom attribute, key should only contain alphanumeric characters, _ or -"
            );
        }
    }
    Ok(())
}

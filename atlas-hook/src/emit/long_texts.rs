//! Fitting our own texts, such as SQL, to a server that limits the size of a value.

use atlas_model::{Notification, Value};

const ELLIPSIS: char = '…';

/// Cuts each text among the attributes of an upsert's entities. Qualified names are bounded already.
pub(super) fn cut_texts(notification: &mut Notification, max_bytes: usize) {
    let (Notification::Create(upsert) | Notification::FullUpdate(upsert)) = notification else { return };
    let list = &mut upsert.entities;
    for entity in list.entities.iter_mut().chain(list.referred_entities.values_mut()) {
        for (name, value) in &mut entity.attributes {
            if name != "qualifiedName" {
                cut(value, max_bytes);
            }
        }
    }
}

fn cut(value: &mut Value, max_bytes: usize) {
    match value {
        Value::String(text) if text.len() > max_bytes => {
            let room = max_bytes.saturating_sub(ELLIPSIS.len_utf8());
            let end = (0..=room).rev().find(|end| text.is_char_boundary(*end)).unwrap_or(0);
            text.truncate(end);
            text.push(ELLIPSIS);
        }
        Value::Array(items) => {
            for item in items {
                cut(item, max_bytes);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                cut(member, max_bytes);
            }
        }
        _ => {}
    }
}

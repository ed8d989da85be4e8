//! Fitting our own texts, such as SQL, to a server that limits the size of a value.

use crate::reference::QUALIFIED_NAME;
use crate::{Notification, Value};

const ELLIPSIS: char = '…';

impl Notification {
    /// Cuts each text among the attributes of an upsert's entities. Qualified names are bounded already.
    #[doc(hidden)]
    pub fn cut_texts(&mut self, max_bytes: usize) {
        let (Self::Create(upsert) | Self::FullUpdate(upsert)) = self else { return };
        let list = &mut upsert.entities;
        for entity in list.entities.iter_mut().chain(list.referred_entities.values_mut()) {
            for (name, value) in &mut entity.attributes {
                if name != QUALIFIED_NAME {
                    cut(value, max_bytes);
                }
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

//! A run's qualified names as small numbers, so that each is hashed once for each mention, and copied once.

use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

/// The number of a qualified name. The numbers count up from 0.
pub(crate) type Name = usize;

#[derive(Default)]
pub(crate) struct Names {
    numbers: HashMap<Arc<str>, Name>,
    texts: Vec<Arc<str>>,
}

impl Names {
    pub(crate) fn number(&mut self, text: &str) -> Name {
        if let Some(name) = self.numbers.get(text) {
            return *name;
        }
        let text = Arc::<str>::from(text);
        let name = self.texts.len();
        self.numbers.insert(text.clone(), name);
        self.texts.push(text);
        name
    }

    pub(crate) fn len(&self) -> usize {
        self.texts.len()
    }
}

impl Index<Name> for Names {
    type Output = str;

    fn index(&self, name: Name) -> &str {
        &self.texts[name]
    }
}

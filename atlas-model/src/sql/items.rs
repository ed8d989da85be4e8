//! SQL as words, values and bracketed groups, which is all the structure that reading a script needs. Unlike a full parser
//! this takes each engine's own syntax, in linear time and on a small stack.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{Dialect, MAX_BYTES};

const MAX_DEPTH: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Item {
    Word(Word),
    /// A string's content.
    Text(String),
    /// A number, an operator or punctuation, as it was written.
    Mark(String),
    /// What is between brackets of any kind.
    Group(Vec<Item>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Word {
    /// In the case that the database sees.
    pub text: String,
    pub is_quoted: bool,
    /// In any dialect. Many keywords are usual names too.
    pub is_keyword: bool,
}

/// The parts of a table's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TableName(pub Vec<String>);

impl TableName {
    /// Whether both may name one table, as `orders` and `shop.orders` do.
    pub(crate) fn fits(&self, parts: &[String]) -> bool {
        let mut pairs = self.0.iter().rev().zip(parts.iter().rev());
        !parts.is_empty() && pairs.all(|(own, other)| own.to_lowercase() == other.to_lowercase())
    }
}

impl Item {
    /// Whether it is one of these words without quotes, or one of these marks.
    pub(crate) fn is_any(&self, texts: &[&str]) -> bool {
        match self {
            Self::Word(Word { text, is_quoted: false, .. }) | Self::Mark(text) => {
                texts.iter().any(|wanted| wanted.eq_ignore_ascii_case(text))
            }
            _ => false,
        }
    }

    pub(crate) fn is(&self, text: &str) -> bool {
        self.is_any(&[text])
    }
}

/// `None` if it cannot be tokenized, or its brackets do not match or nest too deep.
pub(crate) fn read(sql: &str, dialect: Dialect) -> Option<Vec<Item>> {
    if sql.len() > MAX_BYTES {
        return None;
    }
    let tokens = dialect.readings().iter().find_map(|reading| Tokenizer::new(*reading, sql).tokenize().ok())?;
    let mut outer = Vec::new();
    let mut items = Vec::new();
    for token in tokens {
        match token {
            Token::Whitespace(_) => {}
            Token::LParen | Token::LBracket | Token::LBrace if outer.len() == MAX_DEPTH => return None,
            Token::LParen | Token::LBracket | Token::LBrace => outer.push(std::mem::take(&mut items)),
            Token::RParen | Token::RBracket | Token::RBrace => {
                let group = std::mem::replace(&mut items, outer.pop()?);
                items.push(Item::Group(group));
            }
            Token::Word(word) => {
                let is_quoted = word.quote_style.is_some();
                let is_keyword = !is_quoted && word.keyword != Keyword::NoKeyword;
                let text = dialect.fold(&word.value, is_quoted);
                items.push(Item::Word(Word { text, is_quoted, is_keyword }));
            }
            Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => items.push(Item::Text(text)),
            other => items.push(Item::Mark(other.to_string())),
        }
    }
    outer.is_empty().then_some(items)
}

/// Reads items from the front.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'i>(pub &'i [Item]);

impl<'i> Cursor<'i> {
    pub(crate) fn is_at_end(self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn next(&mut self) -> Option<&'i Item> {
        self.0.split_off_first()
    }

    /// Moves past these words, which are separated by spaces, if they come next. Returns whether they did.
    pub(crate) fn take(&mut self, words: &str) -> bool {
        let mut ahead = *self;
        let is_found = words.split(' ').all(|word| ahead.next().is_some_and(|item| item.is(word)));
        if is_found {
            *self = ahead;
        }
        is_found
    }

    pub(crate) fn take_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.take(phrase))
    }

    pub(crate) fn word(&mut self) -> Option<&'i Word> {
        let Some(Item::Word(word)) = self.0.first() else { return None };
        self.next();
        Some(word)
    }

    pub(crate) fn group(&mut self) -> Option<&'i [Item]> {
        let Some(Item::Group(items)) = self.0.first() else { return None };
        self.next();
        Some(items)
    }

    pub(crate) fn name(&mut self) -> Option<TableName> {
        let mut parts = Vec::new();
        loop {
            // BigQuery may quote all parts as one.
            parts.extend(self.word()?.text.split('.').map(String::from));
            if !self.take(".") {
                return Some(TableName(parts));
            }
        }
    }

    /// Moves up to the first of these words, or to the end, and returns what it has passed.
    pub(crate) fn until(&mut self, words: &[&str]) -> &'i [Item] {
        let end = self.0.iter().position(|item| item.is_any(words)).unwrap_or(self.0.len());
        let (passed, rest) = self.0.split_at(end);
        self.0 = rest;
        passed
    }

    /// Whether these words come anywhere ahead, outside brackets.
    pub(crate) fn has(self, words: &str) -> bool {
        (0..self.0.len()).any(|start| Self(&self.0[start..]).take(words))
    }
}

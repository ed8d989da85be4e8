//! Taking the literals and the comments out of SQL. It needs only tokens, so it works on statements that no parser knows.

use sqlparser::tokenizer::{Location as Position, Token, TokenWithSpan, Tokenizer, Whitespace, Word};

use super::{Dialect, MAX_BYTES};
use crate::location::{is_surely_secret_name, without_secrets};

const LITERAL: char = '?';
/// The numbers in the brackets after these are part of a type.
const SIZED_TYPES: [&str; 9] =
    ["char", "varchar", "varchar2", "nvarchar", "decimal", "numeric", "number", "timestamp", "time"];

/// A longer number is no type's size, and may be a value.
const MAX_SIZE_DIGITS: usize = 5;

/// What becomes of one byte of the text. The text may be tokenized in several dialects, each a *reading*. Where two
/// differ, the later variant wins, so a byte is kept only if all of them keep it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Treatment {
    Keep,
    Drop,
    Mask,
}

/// The SQL with a `?` for each literal, and with no comments. Its line breaks stay. `None` if it cannot be tokenized.
pub fn mask(sql: &str, dialect: Dialect) -> Option<String> {
    if sql.len() > MAX_BYTES {
        return None;
    }
    let mut treatments = vec![Treatment::Keep; sql.len()];
    let mut is_tokenized = false;
    // The tokenizer would read the SQL inside MySQL's `/*! */`, and give its tokens wrong places. This makes it a plain
    // comment of the same length, so that offsets still fit `sql`.
    let plain = sql.replace("/*!", "/* ");
    // Whether a backslash escapes a quote is a setting in some databases, so such a text is read both ways. Snowflake's
    // dialect stands in for the one with escapes: it has them, and also takes `"x"` for a name.
    let with_escapes: &[&dyn sqlparser::dialect::Dialect] = if sql.contains(r"\'") && dialect.quotes_names_doubly() {
        &[&sqlparser::dialect::SnowflakeDialect]
    } else {
        &[]
    };
    for reading in dialect.readings().iter().chain(with_escapes) {
        let Ok(tokens) = Tokenizer::new(*reading, &plain).with_unescape(false).tokenize_with_location() else {
            continue;
        };
        raise_treatments(&mut treatments, &tokens, sql, dialect);
        is_tokenized = true;
    }
    is_tokenized.then(|| rewritten(sql, &treatments))
}

/// Gives each byte the treatment that this reading of the text asks for, unless it has a greater one.
fn raise_treatments(treatments: &mut [Treatment], tokens: &[TokenWithSpan], sql: &str, dialect: Dialect) {
    let offsets = Offsets::of(sql);
    let mut masker = Masker { dialect, ..Masker::default() };
    for (index, TokenWithSpan { token, span }) in tokens.iter().enumerate() {
        let start = offsets.at(span.start);
        let end = offsets.at(span.end);
        let next = tokens.get(index + 1).map(|next| &next.token);
        let treatment = masker.treatment(token, next, &sql[start..]);
        for known in treatments.get_mut(start..end).unwrap_or_default() {
            *known = treatment.max(*known);
        }
    }
}

fn rewritten(sql: &str, treatments: &[Treatment]) -> String {
    let mut text = String::with_capacity(sql.len());
    let mut previous = Treatment::Keep;
    for (at, character) in sql.char_indices() {
        let treatment = treatments[at];
        match treatment {
            // A comment may be all that parts two words.
            Treatment::Keep if previous == Treatment::Drop && is_glued(&text, character) => {
                text.extend([' ', character])
            }
            Treatment::Keep => text.push(character),
            Treatment::Mask if previous != Treatment::Mask => text.push(LITERAL),
            _ if matches!(character, '\n' | '\r') => text.push(character),
            Treatment::Drop | Treatment::Mask => {}
        }
        previous = treatment;
    }
    text
}

fn is_glued(before: &str, next: char) -> bool {
    !next.is_whitespace() && before.ends_with(|c: char| !c.is_whitespace())
}

/// Turns the tokenizer's positions, which count lines and characters, into byte offsets.
struct Offsets {
    /// The byte at which each character starts, and then the end.
    characters: Vec<u32>,
    /// The character at which each line starts.
    lines: Vec<usize>,
}

impl Offsets {
    fn of(sql: &str) -> Self {
        let characters = sql.char_indices().map(|(at, _)| at).chain([sql.len()]).map(|at| at as u32).collect();
        let later_lines = sql.chars().enumerate().filter(|(_, c)| *c == '\n').map(|(index, _)| index + 1);
        Self { characters, lines: std::iter::once(0).chain(later_lines).collect() }
    }

    fn at(&self, position: Position) -> usize {
        let line_start = self.lines.get((position.line as usize).saturating_sub(1)).copied().unwrap_or(0);
        let character = line_start + (position.column as usize).saturating_sub(1);
        self.characters.get(character).or(self.characters.last()).map_or(0, |at| *at as usize)
    }
}

/// Where in a statement the tokens have come to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    StatementStart,
    Body,
    /// In `SET name`, whose value Hive and Spark take without quotes.
    SettingName,
    SettingValue,
    /// In a URL without quotes, as after `ADD JAR`.
    Url,
    /// In the brackets of `varchar(80)`.
    TypeSize,
}

#[derive(Default)]
struct Masker<'t> {
    dialect: Dialect,
    place: Place,
    /// The last token that was no space.
    last: Option<&'t Token>,
    before_last: Option<&'t Token>,
}

impl<'t> Masker<'t> {
    /// `rest` is the text from this token on.
    fn treatment(&mut self, token: &'t Token, next: Option<&Token>, rest: &str) -> Treatment {
        if let Token::Whitespace(space) = token {
            return self.treatment_of_space(space, rest);
        }
        let is_value = matches!(self.place, Place::SettingValue | Place::Url) && *token != Token::SemiColon;
        let treatment = if is_value || self.is_literal(token, next) { Treatment::Mask } else { Treatment::Keep };
        self.place = self.place_after(token, rest);
        self.before_last = self.last;
        self.last = Some(token);
        treatment
    }

    fn treatment_of_space(&mut self, space: &Whitespace, rest: &str) -> Treatment {
        let is_comment = !matches!(space, Whitespace::Space | Whitespace::Tab | Whitespace::Newline);
        // SQL Server needs no `;` behind `SET NOCOUNT ON`.
        let ends_setting = self.place == Place::SettingName && *space == Whitespace::Newline;
        // In some dialects a URL's `//` starts a comment, which counts as space but does not end the URL.
        let ends_url = self.place == Place::Url && !rest.starts_with('/');
        if ends_setting || ends_url {
            self.place = Place::Body;
        }
        if is_comment { Treatment::Drop } else { Treatment::Keep }
    }

    fn place_after(&self, token: &Token, rest: &str) -> Place {
        match (self.place, token) {
            (_, Token::SemiColon) => Place::StatementStart,
            (Place::StatementStart, _) if is_word(Some(token), &["set"]) => Place::SettingName,
            (Place::SettingName, Token::Eq) => Place::SettingValue,
            (Place::SettingName | Place::SettingValue | Place::Url, _) => self.place,
            (_, Token::Colon) if rest.starts_with("://") => Place::Url,
            (_, Token::LParen) if is_word(self.last, &SIZED_TYPES) => Place::TypeSize,
            (Place::TypeSize, Token::Number(..) | Token::Comma) => Place::TypeSize,
            _ => Place::Body,
        }
    }

    fn is_literal(&self, token: &Token, next: Option<&Token>) -> bool {
        let is_part_of_name = self.last == Some(&Token::Period) || next == Some(&Token::Period);
        match token {
            Token::Word(word) => self.is_literal_word(word, is_part_of_name),
            Token::Number(digits, _) => self.place != Place::TypeSize || digits.len() > MAX_SIZE_DIGITS,
            Token::DoubleQuotedString(text) => !is_part_of_name || without_secrets(text) != *text,
            Token::SingleQuotedString(_)
            | Token::TripleSingleQuotedString(_)
            | Token::TripleDoubleQuotedString(_)
            | Token::DollarQuotedString(_)
            | Token::SingleQuotedByteStringLiteral(_)
            | Token::DoubleQuotedByteStringLiteral(_)
            | Token::TripleSingleQuotedByteStringLiteral(_)
            | Token::TripleDoubleQuotedByteStringLiteral(_)
            | Token::SingleQuotedRawStringLiteral(_)
            | Token::DoubleQuotedRawStringLiteral(_)
            | Token::TripleSingleQuotedRawStringLiteral(_)
            | Token::TripleDoubleQuotedRawStringLiteral(_)
            | Token::NationalStringLiteral(_)
            | Token::QuoteDelimitedStringLiteral(_)
            | Token::NationalQuoteDelimitedStringLiteral(_)
            | Token::EscapedStringLiteral(_)
            | Token::UnicodeStringLiteral(_)
            | Token::HexStringLiteral(_)
            | Token::CopyData { .. } => true,
            _ => false,
        }
    }

    /// A word is a name, unless its dialect or its place makes it a value.
    fn is_literal_word(&self, word: &Word, is_part_of_name: bool) -> bool {
        let Self { last, before_last, .. } = *self;
        if is_word(last, &["by"]) && is_word(before_last, &["identified"]) {
            return true;
        }
        let follows_equals = last == Some(&Token::Eq);
        let key = if follows_equals { before_last } else { last };
        let follows_secret_name = matches!(key, Some(Token::Word(key)) if is_surely_secret_name(&key.value));
        if follows_secret_name && !is_part_of_name && (word.quote_style.is_some() || follows_equals) {
            return true;
        }
        if word.quote_style.is_none() {
            return false;
        }
        // As in parquet.`s3a://key:secret@bucket`.
        if without_secrets(&word.value) != word.value {
            return true;
        }
        word.quote_style == Some('"') && !is_part_of_name && !self.dialect.quotes_names_doubly()
    }
}

fn is_word(token: Option<&Token>, words: &[&str]) -> bool {
    let Some(Token::Word(Word { value, quote_style: None, .. })) = token else { return false };
    words.iter().any(|word| word.eq_ignore_ascii_case(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_and_comments_go_and_all_else_stays() {
        use Dialect::{BigQuery, Hive, MySql, Oracle, Postgres, Snowflake, SqlServer, Unknown};
        for (dialect, sql, masked) in [
            (Postgres, "COPY t FROM 's3://x' CREDENTIALS 'k=s' CSV", "COPY t FROM ? CREDENTIALS ? CSV"),
            (
                Postgres,
                "insert into \"T é\" values (1, -2.5e3, E'a\\'b', 'it''s')",
                "insert into \"T é\" values (?, -?, ?, ?)",
            ),
            (Postgres, "select $$it's$$, $x$ a $$ b $x$, 'a\\', b", "select ?, ?, ?, b"),
            (Postgres, "select a, -- key\r\n  b/* x\ny */from t/**/x", "select a, \r\n  b\nfrom t x"),
            (
                Postgres,
                "create table t (a varchar(80), b decimal(10, 2))",
                "create table t (a varchar(80), b decimal(10, 2))",
            ),
            (Postgres, "COPY t FROM STDIN;\nann\t1\n\\.", "COPY t FROM STDIN;\n?\n"),
            (Postgres, r"values ('O\'Brien','x','D\'Arcy')", "values (?)"),
            (MySql, "/*!50000 select 'a' */ select b", " select b"),
            (SqlServer, "SET NOCOUNT ON\nSELECT a WHERE b = c", "SET NOCOUNT ON\nSELECT a WHERE b = c"),
            (Snowflake, "copy into t credentials=(aws_secret_key=x)", "copy into t credentials=(aws_secret_key=?)"),
            (
                Hive,
                r#"create table `t` using jdbc options (password "a\"b", x 'c\'d')"#,
                "create table `t` using jdbc options (password ?, x ?)",
            ),
            (Hive, "SET fs.s3a.secret.key=a/b+c; select 0xFF, x'ab'", "SET fs.s3a.secret.key=?; select ?, ?"),
            (Hive, "add jar s3a://k:s@b/x.jar", "add jar s3a:?"),
            (Hive, "select * from parquet.`s3a://k:s@b/x`, csv.`/in`", "select * from parquet.?, csv.`/in`"),
            (Hive, "update t set a = b", "update t set a = b"),
            (MySql, "select \"a\" # b\nfrom t", "select ? \nfrom t"),
            (BigQuery, "select '''a'b''', r\"c\", b'd' from `p.d.t`", "select ?, ?, ? from `p.d.t`"),
            (Snowflake, "create user u password = \"x\" // y", "create user u password = ? "),
            (Oracle, "create user u identified by x; select q'[it's]'", "create user u identified by ?; select ?"),
            (SqlServer, "select [a b], N'x'", "select [a b], ?"),
            (Unknown, r#"select "a", 'b\'c', $$d$$ from "s"."t""#, r#"select ?, ?, ? from "s"."t""#),
            (Unknown, r"select 'a\', 'b', 'c\'", "select ?, ?, ?"),
        ] {
            assert_eq!(mask(sql, dialect).as_deref(), Some(masked), "{sql}");
        }
    }

    #[test]
    fn what_cannot_be_tokenized_is_left_out() {
        assert_eq!(mask("select 'a", Dialect::Unknown), None);
        assert_eq!(mask(&"a ".repeat(MAX_BYTES), Dialect::Hive), None);
    }
}

//! What a server answered, and what that means.

use std::time::{Duration, SystemTime};

use atlas_model::Value;
use atlas_model::internal::json::Json;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER};

use crate::error::Repeat;
use crate::{Error, ErrorKind, codes};

/// How much of a body that is not JSON goes into an error's message.
const MAX_QUOTED_BYTES: usize = 300;
/// A gateway's login page can be JSON too, but it is shorter than this.
const LONG_REPLY_BYTES: usize = 65_536;

/// A successful answer, unparsed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// From 200 to 299.
    pub status: u16,
    /// Often JSON.
    pub body: Vec<u8>,
    /// The server's time, in whole seconds.
    pub date: Option<SystemTime>,
}

impl Reply {
    /// Tells a success from a failure. Redirects are dealt with before this.
    pub(crate) fn into_result(self, headers: &HeaderMap) -> Result<Self, Error> {
        let status = self.status;
        let is_html = self.is_html(headers);
        if (200..300).contains(&status) && !is_html {
            return Ok(self);
        }
        let json = Value::parse(&self.body).unwrap_or_default();
        // A gateway, or Microsoft Purview, may nest the error's fields.
        let fields = json.get("error").filter(|error| matches!(error, Value::Object(_))).unwrap_or(&json);
        let first_text = |keys: &[&str]| keys.iter().find_map(|key| fields.get(key)?.as_str().map(String::from));
        let message = match first_text(&["errorMessage", "message", "error", "msgDesc"]) {
            Some(message) => message,
            None if is_html => "the answer is an HTML page".into(),
            None => self.body_or_reason(),
        };
        let code = first_text(&["errorCode", "code"]);
        let repeat = repeat_after(status, code.as_deref());
        let error = match status {
            200..300 => {
                Error::new(ErrorKind::Login, "the answer is an HTML page, most likely a login page, and not Atlas's")
            }
            401 | 419 => Error::new(ErrorKind::Login, format!("the login is refused: {message}")),
            _ => Error::new(ErrorKind::Status, message),
        };
        Err(error.with_reply(status, code, retry_after(headers)).with_repeat(repeat))
    }

    fn is_html(&self, headers: &HeaderMap) -> bool {
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        self.body.trim_ascii_start().starts_with(b"<") || (content_type.contains("html") && self.status != 204)
    }

    /// The start of the body, or if that is empty, the usual words for the status.
    fn body_or_reason(&self) -> String {
        if self.body.trim_ascii().is_empty() {
            let reason = StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
            return reason.unwrap_or("no reason is given").into();
        }
        let start = &self.body[..self.body.len().min(MAX_QUOTED_BYTES)];
        String::from_utf8_lossy(start).trim().into()
    }

    /// Atlas answers 204 for some empty lists.
    pub(crate) fn json<T: Json + Default>(self) -> Result<T, Error> {
        if self.status == 204 || self.body.trim_ascii() == b"null" {
            return Ok(T::default());
        }
        let parsed = T::parse(&self.body).map_err(|error| self.not_atlas(error))?;
        if self.body.len() < LONG_REPLY_BYTES && T::is_foreign(&self.body) {
            return Err(self.not_atlas("it has none of the fields expected"));
        }
        Ok(parsed)
    }

    /// Requires an empty body. Any other is some gateway's answer, and no proof that Atlas did the call.
    pub(crate) fn nothing(self) -> Result<(), Error> {
        if self.body.trim_ascii().is_empty() { Ok(()) } else { Err(self.not_atlas("it should be empty")) }
    }

    /// Requires a 204, for a route whose answer alone makes an event count as delivered.
    pub(crate) fn no_content(self) -> Result<(), Error> {
        if self.status == 204 { Ok(()) } else { Err(self.not_atlas("it should be a 204")) }
    }

    fn not_atlas(&self, why: impl std::fmt::Display) -> Error {
        Error::unexpected(format!("the answer is not Atlas's: {why}")).with_reply(self.status, None, None)
    }
}

fn repeat_after(status: u16, code: Option<&str>) -> Repeat {
    if code.is_some_and(|code| codes::NOT_CARRIED_OUT.contains(&code)) {
        return Repeat::Safe;
    }
    match status {
        408 | 429 | 503 => Repeat::Safe,
        500 | 502 | 504 => Repeat::IfHarmless,
        _ => Repeat::Useless,
    }
}

/// The header has either seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(secs) = text.parse() {
        return Some(Duration::from_secs(secs));
    }
    let date = httpdate::parse_http_date(text).ok()?;
    date.duration_since(SystemTime::now()).ok()
}

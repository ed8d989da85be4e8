//! A request, in a form that can be sent again and to any server.

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, header};

use crate::Error;

/// All but what RFC 3986 leaves unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// As in `attr:qualifiedName`.
const ESCAPED_IN_NAMES: &AsciiSet = &ESCAPED.remove(b':');

#[derive(Debug, Clone)]
pub struct Request {
    pub method: Method,
    /// After `/api/atlas/`, encoded.
    pub path: String,
    pub query: String,
    pub body: Body,
    /// Whether carrying it out twice leaves the same state, and still succeeds.
    pub is_repeatable: bool,
    /// It is known to take minutes.
    pub is_slow: bool,
}

#[derive(Debug, Clone)]
pub enum Body {
    None,
    Json(Bytes),
    Form(Vec<FormPart>),
}

#[derive(Debug, Clone)]
pub struct FormPart {
    pub name: &'static str,
    /// A part without one is JSON.
    pub file_name: Option<String>,
    pub content: Bytes,
}

impl FormPart {
    pub fn file(name: &'static str, file_name: &str, content: Vec<u8>) -> Self {
        Self { name, file_name: Some(file_name.into()), content: content.into() }
    }
}

impl Request {
    /// Each `{}` in `template` is replaced by one of `values`.
    pub fn new(method: Method, template: &str, values: &[&str]) -> Result<Self, Error> {
        let mut path = String::new();
        for (index, text) in template.split("{}").enumerate() {
            path += text;
            match values.get(index) {
                // No escape keeps these from changing the route.
                Some(&value @ ("" | "." | "..")) => {
                    return Err(Error::invalid(format!("{value:?} is no name or guid")));
                }
                Some(value) => path.extend(utf8_percent_encode(value, ESCAPED)),
                None => {}
            }
        }
        let is_repeatable = method == Method::GET;
        Ok(Self { method, path, query: String::new(), body: Body::None, is_repeatable, is_slow: false })
    }

    pub fn add_to_query(&mut self, pairs: &str) {
        if !pairs.is_empty() {
            let separator = if self.query.is_empty() { '?' } else { '&' };
            self.query.push(separator);
            self.query.push_str(pairs);
        }
    }

    pub fn with_body(&self, request: RequestBuilder) -> Result<RequestBuilder, Error> {
        let json = "application/json";
        Ok(match &self.body {
            Body::None => request.header(header::CONTENT_TYPE, json),
            Body::Json(bytes) => request.header(header::CONTENT_TYPE, json).body(bytes.clone()),
            Body::Form(parts) => {
                let mut form = Form::new();
                for FormPart { name, file_name, content } in parts {
                    let part = Part::stream_with_length(content.clone(), content.len() as u64);
                    let part = match file_name {
                        Some(file_name) => part.file_name(file_name.clone()).mime_str("application/octet-stream"),
                        None => part.mime_str(json),
                    };
                    form = form.part(*name, part?);
                }
                request.multipart(form)
            }
        })
    }
}

/// `name=value`, encoded.
pub fn pair(name: &str, value: &str) -> String {
    format!("{}={}", utf8_percent_encode(name, ESCAPED_IN_NAMES), utf8_percent_encode(value, ESCAPED))
}

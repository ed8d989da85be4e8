//! What a route answers.

use atlas_model::Value;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::fault::{Fault, NOT_IMPLEMENTED, Result};

/// `None` is a 204.
pub type Answer = Result<Option<Value>>;

pub fn some(value: impl Into<Value>) -> Answer {
    Ok(Some(value.into()))
}

pub fn no_route(method: &str, path: &str) -> Answer {
    Err(Fault::new(NOT_IMPLEMENTED, format!("the reference server does not have {method} {path}")))
}

pub fn respond(answer: Answer) -> Response {
    match answer {
        Ok(Some(value)) => json(200, &value),
        Ok(None) => StatusCode::NO_CONTENT.into_response(),
        Err(fault) => json(fault.status(), &fault.to_json()),
    }
}

pub fn json(status: u16, body: &Value) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [(header::CONTENT_TYPE, "application/json;charset=utf-8")], body.to_string()).into_response()
}

//! One HTTP request to one server, and its answer.

use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT, AUTHORIZATION, COOKIE, DATE, HeaderValue, LOCATION};
use reqwest::{Method, Response, Url};

use crate::error::Repeat;
use crate::request::Request;
use crate::servers::Server;
use crate::{Client, Error, ErrorKind, Reply};

/// A reply is held in memory whole.
const MAX_REPLY_BYTES: u64 = 1 << 30;

pub enum Answer {
    Reply(Reply),
    Redirect { status: u16, location: Option<Url> },
}

impl Client {
    pub(crate) async fn exchange(
        &self,
        server: &Server,
        request: &Request,
        timeout: Duration,
    ) -> Result<Answer, Error> {
        let settings = &self.shared.settings;
        let url = self.url_of(server, request)?;
        let mut cookies = server.cookies(&url);
        let mut builder = self.http()?.request(request.method.clone(), url).timeout(timeout);
        builder = builder.header(ACCEPT, "application/json, */*;q=0.5");
        builder = request.with_body(builder)?;
        if let Some(login) = &settings.login {
            let host = server.base.host_str().unwrap_or_default();
            let logging_in = login.apply(settings, builder, host, &mut cookies);
            builder = tokio::time::timeout(timeout, logging_in).await.map_err(|_| login_timeout())??;
        }
        if let Ok(mut header) = HeaderValue::from_str(&cookies.join("; "))
            && !header.is_empty()
        {
            header.set_sensitive(true);
            builder = builder.header(COOKIE, header);
        }
        let (http, built) = builder.build_split();
        let built = built?;
        let credentials = credentials_in(&built);

        let mut response = http.execute(built).await?;
        let status = response.status().as_u16();
        if response.status().is_redirection() {
            return Ok(Answer::Redirect { status, location: location_of(&response) });
        }
        let mut body = read_body(&mut response).await?;
        if status >= 400 {
            // Some gateways quote the request's headers.
            body = without_secrets(&body, credentials.iter().chain(&cookies));
        }
        let reply = Reply { status, body, date: date_of(&response) };
        let reply = reply.into_result(response.headers())?;
        server.keep_cookies(response.url(), response.headers());
        Ok(Answer::Reply(reply))
    }

    fn url_of(&self, server: &Server, request: &Request) -> Result<Url, Error> {
        let text = format!("{}{}{}", server.base, request.path, request.query);
        let mut url = Url::parse(&text).map_err(Error::invalid)?;
        let is_upsert =
            request.method == Method::POST && ["v2/entity", "v2/entity/bulk"].contains(&request.path.as_str());
        if let Some(collection) = &self.shared.settings.collection
            && is_upsert
            && !request.query.contains("collectionId=")
        {
            url.query_pairs_mut().append_pair("collectionId", collection);
        }
        Ok(url)
    }
}

fn login_timeout() -> Error {
    Error::new(ErrorKind::Timeout, "the KDC or the token endpoint does not answer").with_repeat(Repeat::Safe)
}

/// The `Authorization` header, without its scheme.
fn credentials_in(request: &reqwest::Request) -> Option<String> {
    let header = request.headers().get(AUTHORIZATION)?.to_str().ok()?;
    let (_scheme, credentials) = header.split_once(' ')?;
    Some(credentials.to_owned())
}

fn location_of(response: &Response) -> Option<Url> {
    let header = response.headers().get(LOCATION)?.to_str().ok()?;
    response.url().join(header).ok()
}

fn date_of(response: &Response) -> Option<SystemTime> {
    let header = response.headers().get(DATE)?.to_str().ok()?;
    httpdate::parse_http_date(header).ok()
}

async fn read_body(response: &mut Response) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        let received_bytes = (body.len() + chunk.len()) as u64;
        let remaining_bytes = response.content_length().unwrap_or(0);
        if received_bytes.saturating_add(remaining_bytes) > MAX_REPLY_BYTES {
            return Err(Error::unexpected(format!("the answer is over {MAX_REPLY_BYTES} bytes")));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn without_secrets<'s>(body: &[u8], secrets: impl Iterator<Item = &'s String>) -> Vec<u8> {
    let mut text = String::from_utf8_lossy(body).into_owned();
    for secret in secrets.filter(|secret| !secret.is_empty()) {
        text = text.replace(secret, "***");
    }
    text.into()
}

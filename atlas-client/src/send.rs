//! The one way that a request goes out: to the active server, with the login, and again if that is
//! safe.

use std::time::Duration;

use atlas_model::catalog::ServerStatus;
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use reqwest::{Method, Url};

use crate::error::Repeat;
use crate::exchange::Answer;
use crate::request::Request;
use crate::servers::{Current, Server};
use crate::{Client, Error, ErrorKind, Login, Reply};

const FIRST_DELAY: Duration = Duration::from_millis(100);
/// Together they outlast a rate limit that counts by the minute.
const PATIENT_DELAYS: ExponentialBuilder = ExponentialBuilder::new().with_min_delay(FIRST_DELAY).with_max_times(10);
/// A gateway that fails more often in a row has an outage, which the caller has to hear of.
const PATIENT_TRIES_OF_GATEWAY: u32 = 4;
const STATUS_TIMEOUT: Duration = Duration::from_secs(5);
/// A slow request gets this many times the usual timeout.
const SLOW_TIMEOUT_FACTOR: u32 = 10;

/// The retries that one request has left.
struct Retries<'c> {
    client: &'c Client,
    delays: ExponentialBackoff,
    patient_delays: ExponentialBackoff,
    failures: u32,
}

impl<'c> Retries<'c> {
    fn new(client: &'c Client) -> Self {
        let settings = &client.shared.settings;
        // The jitter can double a delay.
        let longest = settings.max_delay / 2;
        let delays = ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY.min(longest))
            .with_max_delay(longest)
            .with_jitter()
            .with_max_times(settings.tries as usize - 1)
            .build();
        Self { client, delays, patient_delays: PATIENT_DELAYS.build(), failures: 0 }
    }

    /// The wait before the next try, or `None` if it is time to give up.
    fn delay_after(&mut self, error: &Error) -> Option<Duration> {
        let settings = &self.client.shared.settings;
        self.failures += 1;
        let asked = error.retry_after().unwrap_or_default();
        if asked > settings.timeout {
            return None;
        }
        let is_rate_limit = error.status() == Some(429);
        let is_brief_gateway_fault =
            matches!(error.status(), Some(502..=504)) && self.failures <= PATIENT_TRIES_OF_GATEWAY;
        if self.client.is_patient && (is_rate_limit || is_brief_gateway_fault) {
            return Some(self.patient_delays.next()? + asked);
        }
        let delay = self.delays.next()?;
        let may_be_failover = self.client.shared.servers.all.len() > 1 || error.status() == Some(503);
        if may_be_failover && error.retry_after().is_none() {
            return Some(settings.max_delay);
        }
        Some(delay + asked)
    }
}

impl Client {
    pub(crate) async fn send(&self, request: &Request) -> Result<Reply, Error> {
        let mut retries = Retries::new(self);
        loop {
            let error = match self.send_to_active(request).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if error.repeat() == Repeat::IfHarmless && !request.is_repeatable {
                return Err(error.with_repeat(Repeat::Useless));
            }
            if !error.is_retryable() {
                return Err(error);
            }
            let Some(delay) = retries.delay_after(&error) else { return Err(error) };
            tracing::debug!("trying again: {error}");
            tokio::time::sleep(delay).await;
        }
    }

    /// One try. Moving on from a server that did not run the call is not counted as another.
    async fn send_to_active(&self, request: &Request) -> Result<Reply, Error> {
        let servers = &self.shared.servers;
        let mut timeout = self.shared.settings.timeout;
        if request.is_slow {
            timeout = timeout.saturating_mul(SLOW_TIMEOUT_FACTOR);
        }
        let mut moves_left = servers.all.len() - 1;
        let mut may_log_in_again = true;
        loop {
            let index = self.find_active().await;
            let server = &servers.all[index];
            let error = match self.exchange(server, request, timeout).await {
                Ok(Answer::Reply(reply)) => return Ok(reply),
                Ok(Answer::Redirect { status, location }) => {
                    let target = location.as_ref().and_then(|location| servers.named_by(location, index));
                    if let Some(target) = target
                        && moves_left > 0
                    {
                        servers.trust(target);
                        moves_left -= 1;
                        continue;
                    }
                    let error = if target.is_some() { redirect_loop() } else { foreign_redirect(location) };
                    error.with_reply(status, None, None)
                }
                Err(error) => error,
            };
            if error.kind() == ErrorKind::Login {
                // The session or the token may have run out, where the login itself is good.
                let had_session_or_token = self.forget_session_and_token(server, &error);
                if had_session_or_token && may_log_in_again {
                    may_log_in_again = false;
                    continue;
                }
            }
            let is_unavailable =
                matches!(error.status(), None | Some(300..400 | 502..=504)) && error.kind() != ErrorKind::Settings;
            if is_unavailable {
                servers.distrust(index);
            }
            let may_move_on = is_unavailable && error.repeat() == Repeat::Safe && moves_left > 0;
            if !may_move_on {
                return Err(error.during(format!("{} {}{}", request.method, server.base, request.path)));
            }
            moves_left -= 1;
        }
    }

    /// Says whether there was either to forget.
    fn forget_session_and_token(&self, server: &Server, refusal: &Error) -> bool {
        let had_session = server.end_session();
        // An error without a status is the token endpoint's own, and says nothing against the token.
        if refusal.status().is_none() {
            return had_session;
        }
        let had_token = self.shared.settings.login.as_ref().is_some_and(Login::forget_token);
        had_session || had_token
    }

    /// If no server says that it is active, they are tried in turn: a gateway may not pass the question on.
    async fn find_active(&self) -> usize {
        let servers = &self.shared.servers;
        let first = match servers.current() {
            Current::Trusted(index) => return index,
            Current::Unknown { ask_first } => ask_first,
        };
        let mut active = first;
        for step in 0..servers.all.len() {
            let index = (first + step) % servers.all.len();
            if self.says_it_is_active(&servers.all[index]).await {
                active = index;
                break;
            }
        }
        servers.trust(active);
        active
    }

    async fn says_it_is_active(&self, server: &Server) -> bool {
        let Ok(question) = Request::new(Method::GET, "admin/status", &[]) else { return false };
        let timeout = self.shared.settings.timeout.min(STATUS_TIMEOUT);
        let Ok(Answer::Reply(reply)) = self.exchange(server, &question, timeout).await else { return false };
        reply.json().is_ok_and(|answer: ServerStatus| answer.status == "ACTIVE")
    }
}

fn redirect_loop() -> Error {
    Error::unexpected("the servers redirect to each other, so none is active").with_repeat(Repeat::Safe)
}

/// For a redirect to anything but a configured server.
fn foreign_redirect(location: Option<Url>) -> Error {
    // Without its query, which may hold a token.
    let place = location.map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path())).unwrap_or_default();
    let is_login_page = ["login", "sso", "oauth", "signin"].iter().any(|word| place.to_lowercase().contains(word));
    if is_login_page {
        Error::new(ErrorKind::Login, format!("the answer is a redirect to a login page, {place}"))
    } else {
        Error::unexpected(format!("the answer is a redirect to {place}, which is not a configured address"))
    }
}

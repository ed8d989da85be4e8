//! Keeping a daemon's many shippers from each trying a wrong password, which could lock the account.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::source::ReadError;
use crate::signal::lock;

pub const RETRY_AFTER_REFUSED_LOGIN_SECS: u64 = 300;

#[derive(Debug, Default)]
pub struct LoginGate(Mutex<State>);

#[derive(Debug, Default)]
enum State {
    #[default]
    Untried,
    Works,
    Refused(Instant, ReadError),
}

impl LoginGate {
    /// Until the login is known to work, one caller at a time tries it.
    pub fn pass<T>(&self, read: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
        let state = lock(&self.0);
        let turn = match &*state {
            State::Refused(at, error) if at.elapsed() < Duration::from_secs(RETRY_AFTER_REFUSED_LOGIN_SECS) => {
                return Err(error.clone());
            }
            State::Works => {
                drop(state);
                None
            }
            _ => Some(state),
        };
        let answer = read();
        *turn.unwrap_or_else(|| lock(&self.0)) = match &answer {
            Ok(_) => State::Works,
            Err(error) if error.is_login_refused => State::Refused(Instant::now(), error.clone()),
            Err(_) => State::Untried,
        };
        answer
    }
}

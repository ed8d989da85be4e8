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
    Refused {
        at: Instant,
        error: ReadError,
    },
}

impl LoginGate {
    /// Until the login is known to work, one caller at a time tries it.
    pub fn pass<T>(&self, read: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
        let mut state = lock(&self.0);
        if let State::Refused { at, error } = &*state
            && at.elapsed() < Duration::from_secs(RETRY_AFTER_REFUSED_LOGIN_SECS)
        {
            return Err(error.clone());
        }
        if matches!(*state, State::Works) {
            drop(state);
            let answer = read();
            *lock(&self.0) = State::after(&answer);
            return answer;
        }
        // The lock stays held, so that other callers wait for the outcome of this try.
        let answer = read();
        *state = State::after(&answer);
        answer
    }
}

impl State {
    fn after<T>(answer: &Result<T, ReadError>) -> Self {
        match answer {
            Ok(_) => Self::Works,
            Err(error) if error.is_login_refused => Self::Refused { at: Instant::now(), error: error.clone() },
            Err(_) => Self::Untried,
        }
    }
}

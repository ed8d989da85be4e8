//! Running a call to its end on the caller's thread.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};

use crate::driver::Driver;
use crate::{Client, Error, ErrorKind, lock};

const INTERRUPTION_POLL: Duration = Duration::from_millis(100);

impl Client {
    pub(crate) fn block_on<T: Send, F>(&self, start: impl FnOnce(Client) -> F + Send) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let driver = self.driver()?;
        let Some((runtime, http)) = &driver.parts else { return Err(no_runtime("it is shut down")) };
        let run = || {
            runtime.block_on(async {
                // The runtime has not run since the last call. Let it notice the connections that the server has closed.
                tokio::task::yield_now().await;
                tokio::task::yield_now().await;
                tokio::select! {
                    result = start(Client { blocking: Some(http.clone()), ..self.clone() }) => result,
                    () = self.interruption() => Err(no_runtime("it was interrupted")),
                }
            })
        };
        if Handle::try_current().is_err() {
            return run();
        }
        // One runtime cannot be entered from inside another.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, run).map_err(no_runtime)?;
            thread.join().map_err(|_| no_runtime("its thread failed"))?
        })
    }

    /// For a host with Ctrl-C: every blocking wait asks this ten times a second.
    #[doc(hidden)]
    pub fn interrupt_when(&self, is_interrupted: fn() -> bool) {
        let _ = self.shared.settings.is_interrupted.set(is_interrupted);
    }

    async fn interruption(&self) {
        let Some(is_interrupted) = self.shared.settings.is_interrupted.get() else {
            return std::future::pending().await;
        };
        loop {
            tokio::time::sleep(INTERRUPTION_POLL).await;
            if is_interrupted() {
                return;
            }
        }
    }

    fn driver(&self) -> Result<Arc<Driver>, Error> {
        let process = std::process::id();
        if let Some(driver) = lock(&self.shared.driver).as_ref().filter(|driver| driver.process == process) {
            return Ok(driver.clone());
        }
        let runtime = Builder::new_current_thread().enable_all().build().map_err(no_runtime)?;
        let http = match self.shared.settings.http(&self.shared.servers) {
            Ok(http) => http,
            Err(error) => {
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let driver = Arc::new(Driver { process, parts: Some((runtime, http)) });
        *lock(&self.shared.driver) = Some(driver.clone());
        Ok(driver)
    }
}

fn no_runtime(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Connection, format!("cannot run the call: {why}"))
}

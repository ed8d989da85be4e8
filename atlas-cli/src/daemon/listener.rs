//! Serving HTTP within a bounded number of connections, none of which may stay idle.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::sync::Semaphore;

/// A connection is closed if a request's head takes longer, counted from the last answer.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: u64 = 256;
const BUFFER_BYTES: usize = 64 << 10;
const MAX_BLOCKING_THREADS: usize = 6;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Serves on a thread of its own, for as long as the program runs.
pub fn serve(address: SocketAddr, routes: Router) -> anyhow::Result<()> {
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    tracing::info!("listening on http://{address}");
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    std::thread::Builder::new().spawn(move || runtime.block_on(accept(listener, routes)))?;
    Ok(())
}

async fn accept(listener: tokio::net::TcpListener, routes: Router) {
    // Half of the descriptors are the shippers', and there may be two listeners.
    let max_connections = (atlas_hook::internal::admin::descriptor_limit() / 5).min(MAX_CONNECTIONS);
    let permits = Arc::new(Semaphore::new(max_connections as usize));
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(BUFFER_BYTES);
    while let Ok(permit) = permits.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()));
                tokio::spawn(async move {
                    let _ = connection.await;
                    drop(permit);
                });
            }
            // Such as a lack of descriptors, which passes.
            Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
        }
    }
}

//! `atlas_hook._native`: values and errors, converted. The package's Python half has the API.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod arguments;
mod builders;
mod client;
mod errors;
mod hook;
mod json;
mod routes;
mod server;
mod subscriber;
mod sync;

use std::ffi::OsString;
use std::path::PathBuf;

use atlas_hook::Config;
use pyo3::prelude::*;

/// A file, and keys that win over it.
type Settings = (Option<PathBuf>, Vec<(String, String)>);

fn config((file, keys): Settings) -> Config {
    atlas_hook::internal::logs::forward_to(atlas_hook::internal::logs::enqueue);
    with_keys(file.map_or_else(Config::new, Config::from_file), keys)
}

fn with_keys(mut config: Config, keys: Vec<(String, String)>) -> Config {
    for (key, value) in keys {
        config = config.with(key, value);
    }
    config
}

// The level and the text of the oldest line.
#[pyfunction]
fn take_log() -> Option<(u8, String)> {
    atlas_hook::internal::logs::take().map(|line| (line.level, line.text))
}

#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| atlas_cli::internal::main(arguments))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // Counted from the import, so that a forked child knows that it is one, even if its parent has opened no hook.
    atlas_hook::internal::emit::fork_generation();
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(take_log, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(builders::identify, module)?)?;
    module.add_function(wrap_pyfunction!(builders::shown, module)?)?;
    module.add_class::<builders::Mapper>()?;
    module.add_class::<hook::Hook>()?;
    module.add_class::<client::Client>()?;
    module.add_class::<arguments::Pages>()?;
    module.add_class::<server::Server>()?;
    module.add_class::<subscriber::Subscriber>()
}

//! A settings file that is only found in the working folder may be anyone's, so it may not name code to load or run.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::properties::Line;
use crate::Error;

/// librdkafka's keys that load a library or run a command, or parts of such keys.
const CODE: [&str; 5] = ["plugin.library.paths", "ssl.engine.", "ssl.providers", "kinit.cmd", "interceptors"];

/// Fails if `file` is a stranger's, and one of its lines, or of the files that it includes, names code.
pub fn refuse_code_unless_own(file: &Path, lines: &[Line]) -> Result<(), Error> {
    let names_code = |line: &&Line| {
        let key = line.key.to_ascii_lowercase().replace(['_', '-'], ".");
        key.starts_with(super::keys::LIBRDKAFKA.name) && CODE.iter().any(|part| key.contains(part))
    };
    let is_own = |found: std::fs::Metadata| [0, nix::unistd::geteuid().as_raw()].contains(&found.uid());
    // Whoever can write the folder can swap the file between the read and this look, so the folder counts too.
    let is_safe_folder =
        |found: std::fs::Metadata| (found.mode() & 0o002 == 0 || found.mode() & 0o1000 != 0) && is_own(found);
    let is_trusted = || {
        [file.symlink_metadata(), file.metadata()].into_iter().all(|found| found.is_ok_and(is_own))
            && file.with_file_name(".").metadata().is_ok_and(is_safe_folder)
    };
    match lines.iter().find(names_code) {
        Some(Line { key, origin, .. }) if !is_trusted() => Err(Error::settings(format!(
            "{origin}: {} names code to load or run, and this file was only found in the working folder, where another \
             user could have put it. If you trust it, name it with --config or ATLAS_HOOK_CONFIG",
            key.escape_debug()
        ))),
        _ => Ok(()),
    }
}

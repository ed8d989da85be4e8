//! A settings file that is only found in the working folder may be anyone's, so it may not name code to load or run.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::properties::Line;
use crate::Error;

/// librdkafka's keys that load a library or run a command, or parts of such keys.
const CODE: [&str; 5] = ["plugin.library.paths", "ssl.engine.", "ssl.providers", "kinit.cmd", "interceptors"];
const ROOT_UID: u32 = 0;
const WRITABLE_BY_OTHERS: u32 = 0o002;
/// In such a folder, only a file's owner can replace it.
const STICKY: u32 = 0o1000;

/// Fails if `file` is a stranger's, and one of its lines, or of the files that it includes, names code.
pub(crate) fn refuse_code_unless_own(file: &Path, lines: &[Line]) -> Result<(), Error> {
    let Some(Line { key, origin, .. }) = lines.iter().find(|line| names_code(&line.key)) else { return Ok(()) };
    if is_trusted(file) {
        return Ok(());
    }
    Err(Error::settings(format!(
        "{origin}: {} names code to load or run, and this file was only found in the working folder, where another \
         user could have put it. If you trust it, name it with --config or ATLAS_HOOK_CONFIG",
        key.escape_debug()
    )))
}

fn names_code(key: &str) -> bool {
    let key = key.to_ascii_lowercase().replace(['_', '-'], ".");
    key.starts_with(super::keys::LIBRDKAFKA.name) && CODE.iter().any(|part| key.contains(part))
}

/// Whoever can write the folder can swap the file between the read and this check, so the folder counts too.
fn is_trusted(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(is_own)
        && file.metadata().is_ok_and(is_own)
        && file.with_file_name(".").metadata().is_ok_and(is_safe_folder)
}

fn is_own(file: Metadata) -> bool {
    file.uid() == ROOT_UID || file.uid() == nix::unistd::geteuid().as_raw()
}

fn is_safe_folder(folder: Metadata) -> bool {
    let others_can_swap_files = folder.mode() & WRITABLE_BY_OTHERS != 0 && folder.mode() & STICKY == 0;
    !others_can_swap_files && is_own(folder)
}

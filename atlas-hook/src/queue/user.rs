//! The name of this user's queue. It has to stay the same when the name service fails, or a user's events would be
//! split over two queues, and lose their order.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use atlas_spool::Queue;

/// `name` is what the name service gave for `uid`, and `login` what the environment says.
pub fn queue_name(spool_dir: &Path, uid: u32, name: Option<&str>, login: Option<&str>) -> String {
    let is_own = |name: &String| {
        let dir = spool_dir.join(name);
        dir.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == uid)
            && Queue::exists_at(&dir).unwrap_or(false)
    };
    let folder_name = |name: &str| name.replace('/', "_");
    let numbered = format!("uid-{uid}");
    if let Some(name) = name.map(folder_name) {
        // The queue may have been made while the name service was down.
        return if !is_own(&name) && is_own(&numbered) { numbered } else { name };
    }
    let entries = std::fs::read_dir(spool_dir).into_iter().flatten().flatten();
    let listed = entries.filter_map(|entry| entry.file_name().into_string().ok());
    // A shared dir may not be listable, so the login's name is tried too.
    let mut candidates = login.map(folder_name).into_iter().chain(listed);
    let Some(name) = candidates.find(|name| *name != numbered && is_own(name)) else { return numbered };
    tracing::warn!("the name of user {uid} cannot be looked up; using its queue {name}");
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_keeps_its_queue_whether_or_not_its_name_can_be_looked_up() {
        let uid = nix::unistd::geteuid().as_raw();
        for first in [Some("etl"), None] {
            let dir = tempfile::tempdir().unwrap();
            let made = queue_name(dir.path(), uid, first, None);
            assert_eq!(made, first.map_or(format!("uid-{uid}"), Into::into));
            std::fs::create_dir(dir.path().join(&made)).unwrap();
            std::fs::write(dir.path().join(&made).join("shipper.lock"), "").unwrap();
            assert_eq!([Some("etl"), None].map(|name| queue_name(dir.path(), uid, name, None)), [&*made; 2]);
            assert_eq!(queue_name(dir.path(), uid + 1, None, Some(&made)), format!("uid-{}", uid + 1));
        }
    }
}

//! The spool dir of settings that name none. There is one for each cluster, so that a test cluster never gets the events
//! of a real one, and it stays the same while brokers are added and removed.

use std::path::{Path, PathBuf};

use atlas_spool::{Options, OsDisk, Queue};
use nix::unistd::User;

use super::ShipperStatus;
use crate::Error;

/// A folder name is tried for each subset of the addresses, and a longer list has too many subsets.
const MAX_ADDRESSES: usize = 12;
/// How much of the addresses a folder's name shows, before their checksum.
const READABLE_CHARS: usize = 40;

/// `addresses` are the destination's, sorted and between commas.
pub fn default_dir(addresses: Option<&str>, user: Option<&User>) -> Result<PathBuf, Error> {
    let state = state_home(user)
        .ok_or_else(|| Error::settings("this user has no home folder, so atlas.hook.spool.dir must be set"))?;
    let Some(addresses) = addresses else { return Ok(state.join("atlas-hook/no-destination")) };
    let own = state.join("atlas-hook").join(folder_name(addresses));
    if own.exists() {
        return Ok(own);
    }
    Ok(other_default_dirs(&own).into_iter().find(|dir| is_of_same_cluster(dir, addresses)).unwrap_or(own))
}

fn state_home(user: Option<&User>) -> Option<PathBuf> {
    let absolute_path_in = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
    if let Some(dir) = absolute_path_in("XDG_STATE_HOME") {
        return Some(dir);
    }
    let home = absolute_path_in("HOME").or(user.map(|user| user.dir.clone()))?;
    Some(home.join(".local/state"))
}

fn folder_name(addresses: &str) -> String {
    let safe_char = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
    let readable: String = addresses.chars().take(READABLE_CHARS).map(safe_char).collect();
    format!("{readable}-{:08x}", crc32fast::hash(addresses.as_bytes()))
}

/// The dirs beside `own` that have a queue, sorted by name.
pub fn other_default_dirs(own: &Path) -> Vec<PathBuf> {
    let siblings = own.parent().into_iter().flat_map(children);
    let mut others: Vec<_> = siblings.filter(|dir| dir != own && queue_dirs(dir).next().is_some()).collect();
    others.sort();
    others
}

/// Whether the dir was made for, or last shipped to, a list that shares an address with this one. An address is in only
/// one cluster.
pub fn is_of_same_cluster(dir: &Path, addresses: &str) -> bool {
    let addresses: Vec<_> = addresses.split(',').collect();
    let has_shipped_to_one = |queue_dir| {
        let shipper = ShipperStatus::of(&Queue::new(queue_dir, Options::new(OsDisk::default())));
        shipper.is_some_and(|shipper| shipper.status.addresses().any(|address| addresses.contains(&address)))
    };
    is_named_for_some_of(dir, &addresses) || queue_dirs(dir).any(has_shipped_to_one)
}

fn is_named_for_some_of(dir: &Path, addresses: &[&str]) -> bool {
    let addresses = &addresses[..addresses.len().min(MAX_ADDRESSES)];
    // Each bit of `subset` stands for one address.
    (1..1_u32 << addresses.len()).any(|subset| {
        let chosen = addresses.iter().enumerate().filter(|(index, _)| subset & (1 << index) != 0);
        let chosen: Vec<_> = chosen.map(|(_, address)| *address).collect();
        dir.ends_with(folder_name(&chosen.join(",")))
    })
}

fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn queue_dirs(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    children(dir).filter(|queue| Queue::exists_at(queue).unwrap_or(false))
}

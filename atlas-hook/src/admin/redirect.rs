//! Sending one topic's events to another, in place.

use super::queues::{NamedQueue, Queues};
use crate::Error;
use crate::config::{TOPIC_RULE, is_topic};
use crate::queue::Redirects;
use crate::settings::Settings;

/// From now on, the queue's events for `from` go to `to`: those that wait, and those that hosts go on emitting. With the
/// same topic for both, they go to their own topic again.
pub fn redirect(found: &NamedQueue, from: &str, to: &str) -> Result<(), Error> {
    if let Some(bad) = [from, to].into_iter().find(|topic| !is_topic(topic)) {
        return Err(Error::settings(format!("{bad:?} is not {TOPIC_RULE}")));
    }
    let mut redirects = Redirects::read(&found.queue)?;
    // So that a redirect that was itself mistyped can be corrected in the same way.
    for target in redirects.topics.values_mut() {
        if target == from {
            *target = to.into();
        }
    }
    redirects.topics.insert(from.into(), to.into());
    redirects.topics.retain(|from, to| from != to);
    redirects.write(&found.queue)
}

/// The topic of the settings, or the one that a queue redirects it to.
pub(super) fn topic_in_use(settings: &Settings) -> String {
    let queues = Queues::find(settings).unwrap_or_default().readable;
    let redirected = |found: &NamedQueue| Redirects::read(&found.queue).ok()?.topics.remove(&settings.emit.topic);
    queues.iter().find_map(redirected).unwrap_or_else(|| settings.emit.topic.clone())
}

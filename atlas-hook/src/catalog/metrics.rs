//! What `admin/metrics` tells of Atlas's consumer.

use atlas_model::{Object, Value};
use atlas_spool::{Clock, SystemClock};

use super::integer;

/// A delivery's time is noted after its acknowledgement, and Atlas may have been faster.
const STAMP_DELAY_MS: i64 = 2000;
/// With no offsets, a consumer that has been idle for so many times its mean time for a message has nothing left.
const IDLE_FACTOR: i64 = 100;
const MIN_IDLE_MS: i64 = 5000;
const MAX_IDLE_MS: i64 = 60_000;
/// A slow Atlas applies about so many bytes of a large event in a millisecond.
const BYTES_PER_MS: usize = 10;
pub(super) const MILLISECOND_NS: u64 = 1_000_000;
/// This counter came with the concurrent workers and the parallel topics, in Atlas 2.6.
const ROUTED_MESSAGES: &str = "NotificationProcessor:messagesConsumedTotal";

pub struct Metrics {
    stats: Object,
    /// The server's time.
    collected_ms: i64,
    /// The least by which its clock is ahead of ours.
    skew_ms: i64,
}

impl Metrics {
    pub fn read(reply: &Object) -> Option<Self> {
        let general = reply.get("data")?.get("general")?;
        let Value::Object(stats) = general.get("stats")? else { return None };
        let collected_ms = integer(general.get("collectionTime"))?;
        // Rounded up, so that the skew is never too large.
        let now_ms = (SystemClock.now_ns() / MILLISECOND_NS) as i64 + 1;
        let skew_ms = collected_ms.saturating_sub(now_ms);
        Some(Self { stats: stats.clone(), collected_ms, skew_ms })
    }

    /// Whether `atlas.notifications.concurrent` may be on, which nothing shows.
    pub fn may_finish_out_of_order(&self) -> bool {
        self.stats.contains_key(ROUTED_MESSAGES)
    }

    /// With `atlas.notification.parallel.processing.enabled`, the hook topic's consumer only copies to further topics.
    pub fn routes_messages(&self) -> bool {
        integer(self.stats.get(ROUTED_MESSAGES)) > Some(0)
    }

    /// Whether the consumer has finished this record, or `None` if the metrics do not tell.
    pub fn has_finished(&self, topic: &str, partition: i32, offset: i64, delivered_ns: u64) -> Option<bool> {
        let details =
            self.stats.get("Notification:topicDetails").and_then(|all| all.get(&format!("{topic}-{partition}")));
        let count = |key| integer(details?.get(key));
        let Some(after_latest) = count("offsetCurrent") else {
            let has_had_none = !self.has_restarted_since(delivered_ns) && !self.routes_messages();
            return has_had_none.then_some(false);
        };
        if !self.may_finish_out_of_order() {
            return Some(after_latest > offset);
        }
        // The latest to finish need not be the last, and earlier ones may still be at work.
        let after_counted = count("offsetStart")? + count("processedMessageCount")?;
        if after_latest == after_counted || after_latest.max(after_counted) <= offset {
            Some(after_latest > offset)
        } else {
            None
        }
    }

    /// False if the consumer has surely handled nothing since that time.
    pub fn may_have_worked_since(&self, time_ns: u64) -> bool {
        self.has_restarted_since(time_ns) || self.last_message_ms() >= self.server_ms(time_ns)
    }

    /// Whether the consumer has worked since that time, and has then been idle for longer than any message takes.
    pub fn has_gone_idle_since(&self, time_ns: u64, largest_event_bytes: usize) -> bool {
        let mean_ms = integer(self.stats.get("Notification:totalAvgTime"));
        let needed_ms =
            mean_ms.map_or(MAX_IDLE_MS, |ms| ms.saturating_mul(IDLE_FACTOR).clamp(MIN_IDLE_MS, MAX_IDLE_MS));
        let since_ms = self.server_ms(time_ns);
        let idle_ms = self.collected_ms.saturating_sub(self.last_message_ms().max(since_ms));
        let has_worked = self.last_message_ms() >= since_ms.saturating_sub(STAMP_DELAY_MS);
        let largest_event_ms = (largest_event_bytes / BYTES_PER_MS) as i64;
        has_worked && idle_ms >= needed_ms + largest_event_ms
    }

    /// A time on the server's clock that is no later than this one of ours.
    pub fn server_ms(&self, time_ns: u64) -> i64 {
        self.skew_ms.saturating_add((time_ns / MILLISECOND_NS) as i64)
    }

    /// Its counters start again with the server, and after a failover are those of a server that started long ago.
    fn has_restarted_since(&self, time_ns: u64) -> bool {
        let times = ["Server:startTimeStamp", "Server:activeTimeStamp"].map(|key| integer(self.stats.get(key)));
        times.into_iter().flatten().any(|time_ms| time_ms > self.server_ms(time_ns))
    }

    fn last_message_ms(&self) -> i64 {
        integer(self.stats.get("Notification:lastMessageProcessedTime")).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_finished(stats: &str, offset: i64) -> Option<bool> {
        let Ok(Value::Object(stats)) = format!("{{{stats}}}").parse() else { panic!("{stats}") };
        Metrics { stats, collected_ms: 0, skew_ms: 0 }.has_finished("T", 0, offset, 5_000_000)
    }

    fn details(current: i64, processed: i64) -> String {
        format!(
            r#""Notification:topicDetails":{{"T-0":{{"offsetStart":0,"offsetCurrent":{current},"processedMessageCount":{processed}}}}}"#
        )
    }

    #[test]
    fn a_later_offset_proves_nothing_where_messages_may_finish_out_of_order() {
        assert_eq!(has_finished(&details(12, 11), 10), Some(true));
        let newer = |current, processed| format!(r#"{},"{ROUTED_MESSAGES}":0"#, details(current, processed));
        assert_eq!(has_finished(&newer(12, 11), 10), None);
        assert_eq!(has_finished(&newer(12, 12), 10), Some(true));
        assert_eq!(has_finished(&newer(9, 8), 10), Some(false));
    }

    #[test]
    fn a_topic_that_they_lack_is_unread_unless_another_server_or_the_router_may_have_read_it() {
        assert_eq!(has_finished(r#""Server:startTimeStamp":1,"Server:activeTimeStamp":2"#, 0), Some(false));
        assert_eq!(has_finished(r#""Server:startTimeStamp":1,"Server:activeTimeStamp":9"#, 0), None);
        assert_eq!(has_finished(&format!(r#""{ROUTED_MESSAGES}":3"#), 0), None);
    }
}

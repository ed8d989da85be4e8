//! The parts that librdkafka is not given yet.
//!
//! With idempotence it sends nothing while five records are unanswered, and if it holds more
//! meanwhile, its thread spins. That would take a core of the host for as long as a broker is slow.
//! So it gets only what it can send at once.

use std::collections::VecDeque;

use rdkafka::message::OwnedHeaders;

/// librdkafka's limit, which is meant for requests, and counts records.
pub const MAX_UNANSWERED: usize = 5;
/// More than the key, the headers and the framing that a record adds to a request.
const RECORD_OVERHEAD_BYTES: usize = 192;

type Record = (OwnedHeaders, Vec<u8>);

#[derive(Default)]
pub struct Outbox(VecDeque<Record>);

impl Outbox {
    pub fn push(&mut self, headers: OwnedHeaders, value: Vec<u8>) {
        self.0.push_back((headers, value));
    }

    /// A few parts, or one request's worth, or nothing until `unanswered` is 0.
    pub fn take(&mut self, unanswered: usize, request_bytes: usize) -> impl ExactSizeIterator<Item = Record> {
        let count = match self.0.len() {
            all if unanswered + all <= MAX_UNANSWERED => all,
            _ if unanswered > 0 => 0,
            _ => {
                let room_after = |room: &mut usize, (_, value): &Record| {
                    room.checked_sub(value.len() + RECORD_OVERHEAD_BYTES).map(|left| *room = left)
                };
                self.0.iter().scan(request_bytes, room_after).count().max(MAX_UNANSWERED)
            }
        };
        self.0.drain(..count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(count: u8, bytes: usize) -> Outbox {
        Outbox((0..count).map(|number| (OwnedHeaders::new(), vec![number; bytes])).collect())
    }

    #[test]
    fn a_few_go_beside_unanswered_ones_and_more_wait_for_every_answer() {
        assert_eq!(holding(2, 10).take(3, 10_000).len(), 2);
        assert_eq!(holding(3, 10).take(3, 10_000).len(), 0);
        assert_eq!(holding(30, 10).take(1, 10_000).len(), 0);
    }

    #[test]
    fn a_backlog_goes_in_order_by_whole_requests_or_by_fives() {
        let mut outbox = holding(22, 1000 - RECORD_OVERHEAD_BYTES);
        let mut take = |bytes| outbox.take(0, bytes).map(|(_, value)| value[0]).collect::<Vec<_>>();
        assert_eq!(take(10_999), Vec::from_iter(0..10));
        assert_eq!(take(1000), Vec::from_iter(10..15));
        assert_eq!(take(10_000), Vec::from_iter(15..22));
    }
}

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

pub struct Record {
    pub headers: OwnedHeaders,
    pub value: Vec<u8>,
}

#[derive(Default)]
pub struct Outbox(VecDeque<Record>);

impl Outbox {
    pub fn push(&mut self, headers: OwnedHeaders, value: Vec<u8>) {
        self.0.push_back(Record { headers, value });
    }

    /// A few parts, or one request's worth, or nothing until `unanswered` is 0.
    pub fn take(&mut self, unanswered: usize, request_bytes: usize) -> impl ExactSizeIterator<Item = Record> {
        let count = if unanswered + self.0.len() <= MAX_UNANSWERED {
            self.0.len()
        } else if unanswered > 0 {
            0
        } else {
            self.count_fitting(request_bytes).max(MAX_UNANSWERED)
        };
        self.0.drain(..count)
    }

    /// How many records, from the first, fit in one request.
    fn count_fitting(&self, request_bytes: usize) -> usize {
        let mut bytes = 0;
        for (index, record) in self.0.iter().enumerate() {
            bytes += record.value.len() + RECORD_OVERHEAD_BYTES;
            if bytes > request_bytes {
                return index;
            }
        }
        self.0.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(count: u8, bytes: usize) -> Outbox {
        Outbox((0..count).map(|number| Record { headers: OwnedHeaders::new(), value: vec![number; bytes] }).collect())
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
        let mut take = |bytes| outbox.take(0, bytes).map(|record| record.value[0]).collect::<Vec<_>>();
        assert_eq!(take(10_999), Vec::from_iter(0..10));
        assert_eq!(take(1000), Vec::from_iter(10..15));
        assert_eq!(take(10_000), Vec::from_iter(15..22));
    }
}

//! One librdkafka producer, and what it has reported.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rdkafka::bindings as native;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer, ProducerContext, PurgeConfig};
use rdkafka::{ClientConfig, ClientContext, Message, TopicPartitionList};

use crate::queue::{RecordPlace, Route};
use crate::signal::{Signal, lock};

#[derive(Debug, Clone, Default)]
pub struct Reports {
    /// How many records, from the first, were acknowledged with no gap.
    pub acknowledged: u64,
    /// How many have had any answer.
    pub answered: u64,
    /// Where the last acknowledged record went.
    pub partition: i32,
    /// Where the acknowledged records went that have not been taken yet.
    pub routes: Vec<Route>,
    /// Why a record failed. Any later error replaces a purge, which only follows from another error.
    pub record_error: Option<Code>,
    /// The last error of a connection, in librdkafka's words. No later error replaces a failed login or handshake.
    pub connection_error: Option<ConnectionError>,
    pub are_all_brokers_down: bool,
}

#[derive(Debug, Clone)]
pub struct ConnectionError {
    pub code: Code,
    pub reason: String,
}

#[derive(Default)]
pub struct Callbacks(Mutex<Reports>);

pub fn is_purge(code: Code) -> bool {
    matches!(code, Code::PurgeQueue | Code::PurgeInflight | Code::Fatal)
}

impl Reports {
    pub fn forget_connection_errors(&mut self) {
        self.connection_error = None;
        self.are_all_brokers_down = false;
    }

    /// Starts the counts of records again from zero.
    pub fn forget_records(&mut self) {
        self.acknowledged = 0;
        self.answered = 0;
        self.routes.clear();
        self.record_error = None;
    }

    pub fn fail_record(&mut self, code: Code) {
        self.answered += 1;
        if self.record_error.is_none_or(is_purge) {
            self.record_error = Some(code);
        }
    }
}

impl ClientContext for Callbacks {
    // Every retry would be a line, and the shipper reports each change of state itself.
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("librdkafka: {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        let mut reports = lock(&self.0);
        if code == Code::AllBrokersDown {
            reports.are_all_brokers_down = true;
            return;
        }
        // The `rdkafka` crate calls again for each error, with only the code's own text.
        let is_repeat = reason == error.to_string();
        let has_better = reports
            .connection_error
            .as_ref()
            .is_some_and(|earlier| matches!(earlier.code, Code::Authentication | Code::SSL));
        if !is_repeat && !has_better {
            reports.connection_error = Some(ConnectionError { code, reason: reason.into() });
        }
    }
}

impl ProducerContext for Callbacks {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        let mut reports = lock(&self.0);
        match result {
            Ok(record) if number as u64 == reports.acknowledged => {
                let place = RecordPlace { partition: record.partition(), offset: record.offset() };
                reports.partition = place.partition;
                reports.routes.push(Route::Kafka(place));
                reports.acknowledged += 1;
                reports.answered += 1;
            }
            // The record overtook an earlier one, as when the topic gains partitions, so it will be sent again.
            Ok(_) => reports.fail_record(Code::PurgeQueue),
            Err((error, _)) => reports.fail_record(error.rdkafka_error_code().unwrap_or(Code::Unknown)),
        }
    }
}

/// A producer that raises a signal when it has something to report, so that no thread polls it.
pub struct Client {
    pub producer: BaseProducer<Callbacks>,
    events: *mut native::rd_kafka_queue_t,
    _signal: Arc<Signal>,
}

// SAFETY: librdkafka's queues may be used from any thread.
unsafe impl Send for Client {}

impl Client {
    pub fn new(config: &ClientConfig, signal: Arc<Signal>) -> Result<Self, KafkaError> {
        unsafe extern "C" fn raise(_: *mut native::rd_kafka_t, signal: *mut c_void) {
            // SAFETY: the client keeps the signal alive until it has taken this callback away.
            unsafe { &*signal.cast::<Signal>() }.raise();
        }
        let producer: BaseProducer<Callbacks> = config.create_with_context(Callbacks::default())?;
        // SAFETY: the producer is alive, and the queue's reference is given back before it is dropped.
        let events = unsafe {
            let events = native::rd_kafka_queue_get_main(producer.client().native_ptr());
            native::rd_kafka_queue_cb_event_enable(events, Some(raise), Arc::as_ptr(&signal).cast_mut().cast());
            events
        };
        Ok(Self { producer, events, _signal: signal })
    }

    /// Holds back what `send` produces until it returns, so that all goes in one request.
    pub fn in_one_request<T>(&self, topic: &str, send: impl FnOnce() -> T) -> T {
        self.pause(topic);
        let result = send();
        self.resume(topic);
        result
    }

    /// Keeps the records for `topic` in the client's queue.
    pub fn pause(&self, topic: &str) {
        let client = self.producer.client().native_ptr();
        let partitions = self.partition_of(topic);
        // SAFETY: the producer and the list are alive.
        unsafe { native::rd_kafka_pause_partitions(client, partitions.ptr()) };
    }

    pub fn resume(&self, topic: &str) {
        let client = self.producer.client().native_ptr();
        // SAFETY: the producer and the list are alive. The flush does not wait; it wakes the broker's thread, which
        // resuming does not.
        unsafe {
            native::rd_kafka_resume_partitions(client, self.partition_of(topic).ptr());
            native::rd_kafka_flush(client, 0);
        }
    }

    /// Fails the records that are not in flight. Purging those that are would be fatal to the producer.
    pub fn purge_queue(&self) {
        self.producer.purge(PurgeConfig::default().queue().non_blocking());
    }

    fn partition_of(&self, topic: &str) -> TopicPartitionList {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition(topic, lock(&self.producer.context().0).partition);
        partitions
    }

    /// Takes in what has happened, without waiting.
    pub fn reports(&self) -> MutexGuard<'_, Reports> {
        // SAFETY: the queue is valid until the drop.
        let waiting_events = unsafe { native::rd_kafka_queue_length(self.events) };
        for _ in 0..waiting_events {
            self.producer.poll(Duration::ZERO);
        }
        lock(&self.producer.context().0)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // SAFETY: this is the queue's last use. The callback runs under the queue's lock, which
        // taking it away needs too, so none is running afterwards.
        unsafe {
            native::rd_kafka_queue_cb_event_enable(self.events, None, std::ptr::null_mut());
            native::rd_kafka_queue_destroy(self.events);
        }
    }
}

//! Apache Flink.

use std::collections::BTreeSet;

use super::{Job, Rules, Sender};
use crate::engines::openlineage::event::{Dataset, Event};
use crate::sql::Script;

/// The catalog that lives and ends with a job.
const JOBS_OWN_CATALOG: &str = "default_catalog.";

pub(crate) struct Flink;

/// By default a job that is submitted, and not waited for, sends nothing more. So even a batch is reported at its start.
pub(crate) fn may_send_only_a_start(job: &Job) -> bool {
    job.sender == Sender::Flink
}

impl Rules for Flink {
    fn prepare(&self, event: &mut Event, job: &Job, _: Option<&Script>) {
        // A table whose connector the listener does not know has only its name in Flink's catalog.
        event.change_names(|table| {
            if table.namespace.is_empty() && table.name.starts_with(JOBS_OWN_CATALOG) {
                table.namespace = format!("{}/{}", job.namespace, job.name);
            }
        });
        for field in event.inputs.iter_mut().chain(&mut event.outputs).flat_map(|dataset| &mut dataset.fields) {
            field.data_type = field.data_type.replace(" NOT NULL", "").to_lowercase();
        }
        pair_by_columns(event);
    }
}

/// A statement set is one job with all inputs and all outputs. Where each output has the columns of just one input, and no
/// input is left over, its statements are independent.
fn pair_by_columns(event: &mut Event) {
    if event.outputs.len() < 2 || event.inputs.len() < 2 {
        return;
    }
    let columns = |dataset: &Dataset| dataset.fields.iter().map(|field| field.name.clone()).collect::<BTreeSet<_>>();
    let inputs: Vec<_> = event.inputs.iter().map(|input| (&input.name, columns(input))).collect();
    let only_source = |output: &Dataset| {
        let own = columns(output);
        let sharing: Vec<_> = inputs.iter().filter(|(_, columns)| !own.is_disjoint(columns)).collect();
        let [(name, columns)] = sharing[..] else { return None };
        own.is_subset(columns).then(|| (*name).clone())
    };
    let Some(sources) = event.outputs.iter().map(only_source).collect::<Option<Vec<_>>>() else { return };
    let distinct_sources: BTreeSet<_> = sources.iter().collect();
    if distinct_sources.len() == inputs.len() {
        for (output, source) in event.outputs.iter_mut().zip(sources) {
            output.own_inputs.get_or_insert(vec![source]);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::engines::openlineage::testing::*;

    #[test]
    fn cases() {
        let topic = |text| dataset(KAFKA, text);
        let job =
            |state, inputs: &[_], outputs: &[_]| in_run("1", state, completed("FLINK", "job", "", inputs, outputs));
        let start = job("START", &[topic("a")], &[topic("b")]);
        assert_cases([
            ("only a start", vec![start.clone()], "a b; a > b"),
            ("a batch that fails", vec![start.clone(), job("FAIL", &[], &[])], "a b;"),
            ("a stream that is cancelled", vec![streaming(start), streaming(job("ABORT", &[], &[]))], "a b; a > b"),
            (
                "an empty namespace",
                vec![job("START", &[topic("a")], &[dataset("", "default_catalog.db.files")])],
                "a etl/job/default_catalog.db.files; a > etl/job/default_catalog.db.files",
            ),
            (
                "a statement set",
                vec![job("START", &[topic("a x"), topic("b y")], &[topic("c x"), topic("d y")])],
                "a b c d; a > c, b > d",
            ),
        ]);
    }
}

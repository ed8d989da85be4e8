//! An `io.atlashook.SyncCall` as a sync's source, and as the receiver of its report.

use hook::Error;
use hook::build::Description;
use hook::internal::sync::{Again, Listed, Source};
use hook::model::internal::event::Submission;
use hook::sync::Report;
use jni::JNIEnv;
use jni::objects::{JByteArray, JObject, JValue};

/// The first byte of each item says what it is. These are also in `SyncCall`.
const DEFINITION: u8 = 0;
const PATTERN: u8 = 1;
const UNREADABLE: u8 = 2;
const ABSENT: u8 = 3;

/// Room for the JNI references that one call makes.
const LOCAL_REFERENCES: i32 = 4;

pub struct Call<'e, 'l> {
    pub env: &'e mut JNIEnv<'l>,
    pub object: &'e JObject<'l>,
}

impl Call<'_, '_> {
    /// Hands over the report's head, and then each difference. The fields of each are joined by NULs.
    pub fn give_report(&mut self, report: &Report) -> Result<(), Error> {
        let counts = [
            report.created,
            report.changed,
            report.unchanged,
            report.stale,
            report.deleted,
            report.skipped,
            report.failed,
        ];
        let mut head =
            vec![format!("{:?}", report.status), report.reason.clone().unwrap_or_default(), report.to_string()];
        head.extend(counts.map(|count| count.to_string()));
        self.call("takeHead", &head)?;
        for difference in &report.differences {
            let mut fields = vec![
                difference.change.to_string(),
                difference.type_name.clone(),
                difference.name.clone(),
                difference.to_string(),
            ];
            fields.extend_from_slice(&difference.tags);
            self.call("takeDifference", &fields)?;
        }
        Ok(())
    }

    /// Every method takes bytes, and gives bytes or null. An exception is left pending, for the caller.
    fn call(&mut self, method: &str, fields: &[String]) -> Result<Option<Vec<u8>>, Error> {
        let joined = fields.iter().map(|field| field.replace('\0', " ")).collect::<Vec<_>>().join("\0");
        let called = self.env.with_local_frame(LOCAL_REFERENCES, |env| {
            let argument = env.byte_array_from_slice(joined.as_bytes())?;
            let answer = env.call_method(self.object, method, "([B)[B", &[JValue::Object(&argument)])?.l()?;
            if answer.is_null() {
                return Ok(None);
            }
            env.convert_byte_array(JByteArray::from(answer)).map(Some)
        });
        called.map_err(Error::of_source)
    }
}

impl Source for Call<'_, '_> {
    fn next(&mut self) -> Result<Option<Listed>, Error> {
        let Some(item) = self.call("next", &[])? else { return Ok(None) };
        Ok(Some(match item.split_first() {
            Some((&PATTERN, json)) => Listed::Pattern(builder(json)?),
            Some((&UNREADABLE, rest)) => {
                // A NUL separates the builder from the reason.
                let json_end = rest.iter().position(|byte| *byte == 0).unwrap_or(rest.len());
                let (json, why) = rest.split_at(json_end);
                let why = String::from_utf8_lossy(why).trim_start_matches('\0').into();
                Listed::Unreadable(builder(json)?, why)
            }
            _ => Listed::Definition(definition(item.get(1..).unwrap_or_default())?),
        }))
    }

    fn read_again(&mut self, type_name: &str, name: &str) -> Result<Again, Error> {
        let item = self.call("readAgain", &[type_name.into(), name.into()])?.unwrap_or_default();
        Ok(match item.split_first() {
            Some((&DEFINITION, json)) => Again::Present(definition(json)?),
            Some((&ABSENT, _)) => Again::Absent,
            Some((_, why)) => Again::Unreadable(String::from_utf8_lossy(why).into()),
            None => Again::Unsupported,
        })
    }

    fn show_progress(&mut self, step: &'static str, done: u64, total: u64) -> bool {
        self.call("showProgress", &[step.into(), done.to_string(), total.to_string()])
            .is_ok_and(|shown| shown.is_some())
    }

    fn is_interrupted(&mut self) -> bool {
        let has_exception = self.env.exception_check().unwrap_or(true);
        if has_exception {
            return true;
        }
        let answer = self.call("interruption", &[]);
        !matches!(answer, Ok(None))
    }
}

fn builder(json: &[u8]) -> Result<Description, Error> {
    Ok(String::from_utf8_lossy(json).parse()?)
}

fn definition(json: &[u8]) -> Result<Submission<'static>, Error> {
    Ok(match Submission::parse(json, usize::MAX)? {
        Submission::Hive(report) => Submission::Hive(report),
        Submission::Description(builder) => Submission::Description(builder),
        _ => Submission::Description(builder(json)?),
    })
}

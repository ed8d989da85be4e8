//! The methods of `io.atlashook.Native`.
//!
//! Text crosses as UTF-8 bytes, since JNI's own strings are not UTF-8. A method returns null, or a status
//! or a level in one byte and then its text. No thread of ours is ever attached to the JVM.

use std::time::Duration;

use hook::Hook;
use hook::build::Description;
use hook::internal::logs;
use hook::sync::Options;
use jni::JNIEnv;
use jni::objects::{JByteArray, JClass, JLongArray, JObject, JObjectArray};
use jni::sys::{jboolean, jbyteArray, jlong};

use crate::java_sync::Call;
use crate::status::{CallError, catch, of_check, of_flush, require_applied, require_delivered};
use crate::{ATLAS_HOOK_INTERNAL, ATLAS_HOOK_OK, handles};

impl From<jni::errors::Error> for CallError {
    fn from(error: jni::errors::Error) -> Self {
        Self(ATLAS_HOOK_INTERNAL, error.to_string())
    }
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_open(
    mut env: JNIEnv,
    _: JClass,
    file: JByteArray,
    settings: JObjectArray,
    handle: JLongArray,
) -> jbyteArray {
    answer(&mut env, |env| {
        logs::forward_to(logs::enqueue);
        let file = if file.is_null() { None } else { Some(env.convert_byte_array(&file)?) };
        let number = crate::open(file.as_deref(), texts(env, &settings)?)?;
        Ok(env.set_long_array_region(&handle, 0, &[number as jlong])?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_emit(
    mut env: JNIEnv,
    _: JClass,
    handle: jlong,
    json: JByteArray,
) -> jbyteArray {
    answer(&mut env, |env| with_hook(handle, |hook| Ok(hook.emit_json(env.convert_byte_array(&json)?)?)))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_emitAll(
    mut env: JNIEnv,
    _: JClass,
    handle: jlong,
    events: JObjectArray,
) -> jbyteArray {
    answer(&mut env, |env| with_hook(handle, |hook| Ok(hook.emit_all(texts(env, &events)?)?)))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_checkEvent(
    mut env: JNIEnv,
    _: JClass,
    handle: jlong,
    json: JByteArray,
) -> jbyteArray {
    answer(&mut env, |env| with_hook(handle, |hook| of_check(hook.check(env.convert_byte_array(&json)?)?)))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_flush(
    mut env: JNIEnv,
    _: JClass,
    handle: jlong,
    timeout_ms: jlong,
) -> jbyteArray {
    answer(&mut env, |env| {
        let mut is_interrupted = interruption(env)?;
        with_hook(handle, |hook| of_flush(hook.flush_unless(duration(timeout_ms), &mut is_interrupted)))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_waitUntilApplied(
    mut env: JNIEnv,
    _: JClass,
    handle: jlong,
    timeout_ms: jlong,
) -> jbyteArray {
    answer(&mut env, |env| {
        let mut is_interrupted = interruption(env)?;
        with_hook(handle, |hook| {
            require_applied(hook.wait_until_applied_unless(duration(timeout_ms), &mut is_interrupted)?)
        })
    })
}

/// A negative number stands for none.
#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_sync<'l>(
    mut env: JNIEnv<'l>,
    _: JClass,
    handle: jlong,
    call: JObject<'l>,
    delete: jboolean,
    max_delete: jlong,
    dry_run: jboolean,
    timeout_ms: jlong,
) -> jbyteArray {
    answer(&mut env, |env| {
        let options = Options::default()
            .with_delete(delete != 0)
            .with_max_delete(usize::try_from(max_delete).ok())
            .with_dry_run(dry_run != 0)
            .with_timeout(u64::try_from(timeout_ms).ok().map(Duration::from_millis));
        let hook = with_hook(handle, |hook| Ok(hook.clone()))?;
        let mut call = Call { env, object: &call };
        let report = hook.sync_from(&mut call, &options)?;
        if !call.env.exception_check()? {
            call.give_report(&report)?;
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_canSync(_: JNIEnv, _: JClass, handle: jlong) -> jboolean {
    catch(|| with_hook(handle, |hook| Ok(hook.can_sync()))).unwrap_or(false).into()
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_countInvalid(
    mut env: JNIEnv,
    _: JClass,
    handle: jlong,
    reason: JByteArray,
) -> jbyteArray {
    answer(&mut env, |env| {
        with_hook(handle, |hook| {
            hook.count_invalid(&lossy_text(env, &reason)?);
            Ok(())
        })
    })
}

/// The outage, if there is one, comes as the text of an `OK`.
#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_stats(
    mut env: JNIEnv,
    _: JClass,
    handle: jlong,
    counts: JLongArray,
) -> jbyteArray {
    answer(&mut env, |env| {
        let stats = with_hook(handle, |hook| Ok(hook.stats()))?;
        let own = [stats.accepted, stats.delivered, stats.undeliverable, stats.pending, stats.refused, stats.ignored];
        env.set_long_array_region(&counts, 0, &own.map(|count| count as jlong))?;
        match stats.outage {
            Some(why) => Err(CallError(ATLAS_HOOK_OK, why)),
            None => Ok(()),
        }
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_close(
    mut env: JNIEnv,
    _: JClass,
    handle: jlong,
    timeout_ms: jlong,
) -> jbyteArray {
    answer(&mut env, |env| {
        let mut is_interrupted = interruption(env)?;
        with_hook(handle, |hook| require_delivered(hook.close_unless(duration(timeout_ms), &mut is_interrupted)?))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_release(_: JNIEnv, _: JClass, handle: jlong) {
    let _ = catch(|| {
        handles::remove(handle as usize);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_takeLog(mut env: JNIEnv, _: JClass) -> jbyteArray {
    answer(&mut env, |_| match logs::take() {
        Some(logs::Line { level, text }) => Err(CallError(level.into(), text)),
        None => Ok(()),
    })
}

/// The name comes as the text of an `OK`.
#[unsafe(no_mangle)]
extern "system" fn Java_io_atlashook_Native_qualifiedName(
    mut env: JNIEnv,
    _: JClass,
    json: JByteArray,
    namespace: JByteArray,
) -> jbyteArray {
    answer(&mut env, |env| {
        let json = lossy_text(env, &json)?;
        let namespace = lossy_text(env, &namespace)?;
        let builder: Description = json.parse().map_err(hook::Error::from)?;
        let id = builder.id(&namespace).map_err(hook::Error::from)?;
        let name = id.unique_attributes.get("qualifiedName").and_then(|name| name.as_str());
        Err(CallError(ATLAS_HOOK_OK, name.unwrap_or_default().into()))
    })
}

fn with_hook<T>(handle: jlong, work: impl FnOnce(&Hook) -> Result<T, CallError>) -> Result<T, CallError> {
    handles::with(handle as usize, work)
}

/// Runs a method. Only a [`CallError`] reaches Java, so a method with a text to return puts it in one.
fn answer<'l>(env: &mut JNIEnv<'l>, work: impl FnOnce(&mut JNIEnv<'l>) -> Result<(), CallError>) -> jbyteArray {
    let Err(CallError(code, text)) = catch(|| work(env)) else { return std::ptr::null_mut() };
    // Where the JVM fails, it has an exception pending, which Java sees in place of the null.
    if env.exception_check().unwrap_or(true) {
        return std::ptr::null_mut();
    }
    let bytes = [&[code as u8], text.as_bytes()].concat();
    env.byte_array_from_slice(&bytes).map_or(std::ptr::null_mut(), JByteArray::into_raw)
}

/// Asks whether the calling thread is interrupted, and leaves its flag set.
fn interruption(env: &mut JNIEnv) -> jni::errors::Result<impl FnMut() -> bool> {
    let thread = env.call_static_method("java/lang/Thread", "currentThread", "()Ljava/lang/Thread;", &[])?.l()?;
    Ok(move || env.call_method(&thread, "isInterrupted", "()Z", &[]).and_then(|flag| flag.z()).unwrap_or(true))
}

fn texts(env: &mut JNIEnv, list: &JObjectArray) -> jni::errors::Result<Vec<Vec<u8>>> {
    let mut texts = Vec::new();
    for index in 0..env.get_array_length(list)? {
        let item = JByteArray::from(env.get_object_array_element(list, index)?);
        texts.push(env.convert_byte_array(&item)?);
        env.delete_local_ref(item)?;
    }
    Ok(texts)
}

fn lossy_text(env: &JNIEnv, array: &JByteArray) -> jni::errors::Result<String> {
    let bytes = env.convert_byte_array(array)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn duration(ms: jlong) -> Duration {
    Duration::from_millis(ms.try_into().unwrap_or(0))
}

//! `cufaultinj_sweep` and the functions for its body, which `cufaultinj.h` describes.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CStr, c_char, c_int, c_void};

use serde_json::{Map, Value, json};

use super::c::to_c;
use super::dispatch;

const OUTCOMES: [&str; 3] = ["passed", "failed", "inconclusive"];
const REFUSED: c_int = 3;
const ONLY: &str = "CUFAULTINJ_SWEEP_ONLY";

/// What the body has said of one run.
#[derive(Default)]
struct Run {
    value: Option<String>,
    /// The text, and whether it is a wrong result.
    failure: Option<(String, bool)>,
    gauges: BTreeMap<String, i64>,
}

/// A C++ exception may pass through.
type Body = unsafe extern "C-unwind" fn(*mut Run, *mut c_void);

fn step(step: &str, mut request: Value) -> Result<Value, String> {
    (request["op"], request["step"]) = ("sweep".into(), step.into());
    let reply = dispatch(request.to_string().as_bytes());
    let mut reply: Value = serde_json::from_slice(&reply).map_err(|error| error.to_string())?;
    match reply["error"]["message"].as_str() {
        Some(message) => Err(message.to_owned()),
        None => Ok(reply["ok"].take()),
    }
}

/// Ends the sweep if nothing else has.
struct UnderWay;

impl Drop for UnderWay {
    fn drop(&mut self) {
        let _ = step("end", json!({"why": "the test has left the sweep"}));
    }
}

fn settings(options: Option<String>) -> Result<Value, String> {
    let options: Map<_, _> = serde_json::from_str(options.as_deref().unwrap_or("{}"))
        .map_err(|error| format!("a sweep's options must be a JSON object: {error}"))?;
    if options.contains_key("startLimit") {
        return Err("a sweep from C cannot be isolated; use `cufaultinj sweep`".into());
    }
    let program = env::args_os().next().unwrap_or_default();
    let reports = env::var("CUFAULTINJ_SWEEP_REPORTS").unwrap_or("cufaultinj-reports".into());
    let mut settings = json!({
        "name": cufaultinj_stack::file_name(&program.to_string_lossy()),
        "reports": reports,
        "reproduce": [format!("run this test with {ONLY}="), ""],
        "only": env::var(ONLY).ok(),
    });
    options.into_iter().for_each(|(key, it)| settings[key] = it);
    Ok(settings)
}

fn sweep(options: Option<String>, mut body: impl FnMut(&mut Run)) -> Result<Value, String> {
    let settings = settings(options)?;
    if step("canHangGpu", json!({"rule": settings["rule"]}))? == true {
        return Err("this sweep can hang the GPU, and a sweep from C cannot be isolated; use `cufaultinj sweep`".into());
    }
    step("begin", json!({"settings": settings}))?;
    let under_way = UnderWay;
    let mut levels = BTreeMap::new();
    while step("next", json!({}))?["do"] == "run" {
        let mut run = Run::default();
        step("arm", json!({}))?;
        body(&mut run);
        let change = |(name, after): (String, i64)| {
            let before = levels.insert(name.clone(), after).unwrap_or(after);
            (name, (before, after))
        };
        let thrown = |(text, wrong)| {
            let class = if wrong {
                "cufaultinj_run_wrong"
            } else {
                "cufaultinj_run_error"
            };
            json!({"text": text, "classes": [class]})
        };
        let returned = json!({
            "gauges": BTreeMap::from_iter(run.gauges.into_iter().map(change)),
            "thrown": {"raised": Vec::from_iter(run.failure.map(thrown))},
            "value": run.value,
        });
        step("record", json!({"returned": returned}))?;
    }
    std::mem::forget(under_way);
    step("end", json!({}))
}

/// The header asks for null or a C string.
unsafe fn text_of(text: *const c_char) -> Option<String> {
    // SAFETY: as above.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
    Some(text.to_string_lossy().into_owned())
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn cufaultinj_sweep(
    options: *const c_char,
    body: Option<Body>,
    data: *mut c_void,
    report: Option<&mut *mut c_char>,
) -> c_int {
    let swept = body.ok_or("a sweep needs a body".into()).and_then(|body| {
        // SAFETY: the header asks for a C string, and for a body that takes this data.
        unsafe { sweep(text_of(options), |run| body(run, data)) }
    });
    let (outcome, text) = match &swept {
        Ok(summary) => (
            OUTCOMES.iter().position(|it| summary["outcome"] == *it),
            summary["text"].as_str().unwrap_or_default(),
        ),
        Err(why) => (None, why.as_str()),
    };
    match report {
        Some(report) => *report = to_c(text.as_bytes()),
        None if outcome != Some(0) => cufaultinj_guest::say(text),
        None => {}
    }
    outcome.map_or(REFUSED, |at| at as c_int)
}

/// Exports functions that tell a run a text.
macro_rules! tell {
    ($($function:ident($run:ident, $text:ident $(, $level:ident)?) $action:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(run: Option<&mut Run>, text: *const c_char $(, $level: i64)?) {
            // SAFETY: the header asks for null or a C string.
            let $text = unsafe { text_of(text) }.unwrap_or_default();
            if let Some($run) = run $action
        }
    )*};
}

tell! {
    cufaultinj_run_value(run, text) {
        run.value.get_or_insert_default().push_str(&(text + "\n"));
    }
    cufaultinj_run_error(run, text) {
        run.failure.get_or_insert((text, false));
    }
    cufaultinj_run_wrong(run, text) {
        run.failure.take_if(|(_, wrong)| !*wrong);
        run.failure.get_or_insert((text, true));
    }
    cufaultinj_run_gauge(run, name, level) {
        run.gauges.insert(name, level);
    }
}

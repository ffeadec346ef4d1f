use cufaultinj_core::RuleSpec;
use cufaultinj_core::observe::{Observed, Seen};
use cufaultinj_stack::{Frame, Language};
use cufaultinj_sweep::content::{Content, Part, Source};
use cufaultinj_sweep::ending::Ending;
use cufaultinj_sweep::evidence::Process;
use cufaultinj_sweep::{Evidence, Host, Options, Report, Step, Sweep, Template, Trial};

pub fn part(source: Source, bytes: impl AsRef<[u8]>) -> Part {
    let content = Content::keep(bytes.as_ref()).unwrap();
    Part {
        name: "result".into(),
        source,
        content,
    }
}

pub fn options(host: Host) -> Options {
    Options {
        template: Template::new(RuleSpec::parse(r#"{"call": "@alloc"}"#).unwrap()).unwrap(),
        host,
        every_call: false,
        timeout: None,
        max_exceptions: Options::MAX_EXCEPTIONS,
        tolerance: Default::default(),
        expect: None,
        allow: Vec::new(),
        baseline: None,
        deadline: None,
        earlier: None,
        command: String::new(),
        directory: String::new(),
        settings: String::new(),
        reproduce: Box::new(|rule| rule.to_string()),
        rerun: Some(Box::new(|settings| format!("{settings:?}"))),
        how_to_check: "",
    }
}

pub fn native(module: &str, function: Option<&str>) -> Frame {
    Frame {
        module: module.into(),
        function: function.map(Into::into),
        ..Frame::default()
    }
}

/// Place `n` is line `n` of the method `Job.stepN`.
pub fn site(place: u64, live: u64) -> Seen {
    Seen {
        call: "cuMemAlloc_v2".into(),
        place,
        stack: vec![Frame {
            function: Some(format!("Job.step{place}")),
            file: Some("Job.java".into()),
            line: Some(place as u32),
            language: Language::Java,
            ..Frame::default()
        }],
        time: place as f64,
        calls: 1,
        live,
        ..Seen::default()
    }
}

/// The place and the burst that a trial is to fail. A control run fails none.
pub fn aim(trial: &Trial) -> Option<(u64, u64)> {
    let rule = trial.rule.as_ref().filter(|_| !trial.is_control)?;
    Some((
        u64::from_str_radix(rule.place.as_ref()?, 16).unwrap(),
        rule.burst.unwrap_or(1),
    ))
}

/// A run through the places 1 to `places` that gets over its fault.
pub fn good(trial: &Trial, places: u64) -> Evidence {
    let sites = (1..=places).map(|place| site(place, 0)).collect();
    Evidence {
        ending: Some(Ending::SUCCESS),
        processes: vec![Process {
            hit: true,
            root: true,
            observed: Observed {
                sites,
                ..Observed::default()
            },
            ..Process::default()
        }],
        injected: aim(trial).map_or(trial.is_control.into(), |(_, burst)| burst),
        results: vec![part(Source::Output, "sum 10")],
        ..Evidence::default()
    }
}

/// Sweeps a made-up program. Also gives the most runs that were under way at once.
pub fn sweep(options: Options, mut program: impl FnMut(&Trial) -> Evidence) -> (Report, usize) {
    let (mut sweep, mut under_way, mut most) = (Sweep::new(options), Vec::new(), 0);
    for _ in 0..10_000 {
        match sweep.step() {
            Step::Done => return (sweep.report(), most),
            Step::Run(trial) => under_way.push(trial),
            Step::Wait => {
                assert!(under_way.len() == 1 || under_way.iter().all(|trial| !trial.alone));
                most = most.max(under_way.len());
                let trial = under_way.remove(0);
                sweep.record(trial.id, program(&trial));
            }
        }
    }
    panic!("the sweep does not end");
}

/// Each row as "place verdict", with any burst and flakiness.
pub fn rows(report: &Report) -> Vec<String> {
    let row = |run: &cufaultinj_sweep::report::Run| {
        let burst = (run.target.burst > 1).then(|| format!("x{}", run.target.burst));
        let (place, flaky) = (
            run.target.place.trim_start_matches('0'),
            if run.flaky { " flaky" } else { "" },
        );
        format!(
            "{place}{} {}{flaky}",
            burst.unwrap_or_default(),
            run.verdict
        )
    };
    report.runs.iter().map(row).collect()
}

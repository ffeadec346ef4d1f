//! One line of a pool's row: some functions, and what they do for the pool.

use wildmatch::WildMatch;

use crate::catalogue::FnId;

/// Where a number is in a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// The position of an argument, or `None` for the result.
    pub argument: Option<usize>,
    pub step: Step,
}

/// How to get from an argument or a result to the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Itself,
    /// The number is in memory, this many bytes after the address.
    Behind(usize),
    /// The number is the attribute `ptr` of a Python object.
    Attribute,
}

/// How a function is made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The function runs, and finds no memory anywhere beneath it.
    Starve,
    Zero,
    Throw,
    /// The function runs as with `Starve`, and this size is made too large for any free block.
    Enlarge(Value),
}

/// A function that is called and not hooked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    Error,
    State,
    Retry,
    Split,
}

/// `data/pools.md` describes each role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Allocate,
    HandOut,
    Grow,
    Search,
    Note,
    Begin,
    End,
    Free,
    Uses(Helper),
}

#[derive(Debug)]
pub struct Line {
    pub pool: FnId,
    pub is_host: bool,
    pub role: Role,
    /// Each glob, with its start up to the first `*`.
    symbols: Vec<(&'static str, WildMatch)>,
    pub address: Option<Value>,
    /// The positions of these arguments.
    pub bytes: Option<usize>,
    pub device: Option<usize>,
    pub stream: Option<usize>,
    pub adaptor: Option<usize>,
    pub counts_as: Option<FnId>,
    pub failure: Failure,
    pub is_cached: bool,
    /// No other pool is ever beneath this function.
    pub is_innermost: bool,
}

fn number(text: &str) -> usize {
    text.parse().expect("the table of pools has a number here")
}

fn value(text: &str) -> Value {
    let (base, step) = match (text.strip_prefix('*'), text.strip_suffix(".ptr")) {
        (Some(rest), _) => {
            let (base, offset) = rest.split_once('+').unwrap_or((rest, "0"));
            (base, Step::Behind(number(offset)))
        }
        (_, Some(base)) => (base, Step::Attribute),
        _ => (text, Step::Itself),
    };
    let argument = (base != "result").then(|| number(base));
    Value { argument, step }
}

fn role(word: &str) -> Role {
    match word {
        "allocate" => Role::Allocate,
        "hand-out" => Role::HandOut,
        "grow" => Role::Grow,
        "search" => Role::Search,
        "note" => Role::Note,
        "begin" => Role::Begin,
        "end" => Role::End,
        "free" => Role::Free,
        "uses" => Role::Uses(Helper::Error),
        _ => panic!("the table of pools has the unknown role {word:?}"),
    }
}

impl Line {
    pub(super) fn read(pool: FnId, is_host: bool, first: &str, rest: &'static str) -> Line {
        let mut line = Line {
            pool,
            is_host,
            role: role(first),
            symbols: Vec::new(),
            address: None,
            bytes: None,
            device: None,
            stream: None,
            adaptor: None,
            counts_as: None,
            failure: Failure::Starve,
            is_cached: true,
            is_innermost: false,
        };
        for word in rest.split(' ') {
            match word.split_once('=').unwrap_or((word, "")) {
                ("address", text) => line.address = Some(value(text)),
                ("bytes", text) => line.bytes = Some(number(text)),
                ("device", text) => line.device = Some(number(text)),
                ("stream", text) => line.stream = Some(number(text)),
                ("adaptor", text) => line.adaptor = Some(number(text)),
                ("counts-as", name) => line.counts_as = Some(super::id(name)),
                ("fail", "zero") => line.failure = Failure::Zero,
                ("fail", "throw") => line.failure = Failure::Throw,
                ("enlarge", text) => line.failure = Failure::Enlarge(value(text)),
                ("not-cached", _) => line.is_cached = false,
                ("innermost", _) => line.is_innermost = true,
                ("as", "error") => line.role = Role::Uses(Helper::Error),
                ("as", "state") => line.role = Role::Uses(Helper::State),
                ("as", "retry") => line.role = Role::Uses(Helper::Retry),
                ("as", "split") => line.role = Role::Uses(Helper::Split),
                (glob, "") => {
                    let start = glob.split('*').next().unwrap_or_default();
                    line.symbols.push((start, WildMatch::new(glob)));
                }
                _ => panic!("the table of pools has the unknown fact {word:?}"),
            }
        }
        line
    }

    /// Whether the function with this linked name is one of the line's. GCC moves a function's
    /// unlikely paths to a symbol with `.cold` in its name, which is no entry point.
    pub fn has_symbol(&self, name: &str) -> bool {
        let fits =
            |(start, glob): &(&str, WildMatch)| name.starts_with(start) && glob.matches(name);
        self.symbols.iter().any(fits) && !name.contains(".cold")
    }

    /// Its first glob, for messages.
    pub fn glob(&self) -> String {
        self.symbols[0].1.to_string()
    }
}

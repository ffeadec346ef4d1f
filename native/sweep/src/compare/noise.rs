//! What in a line is no part of a result: times, rates, dates, addresses and process ids.
//!
//! These need recognising because they often agree between clean runs, and then differ in a run
//! that waits and tries again. What is in doubt is left for clean runs to show.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const NUMBER: &str = r"[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?";
const CLOCK: &str =
    r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,:][0-9]+)?(?:Z| ?[-+][0-9]{2}:?[0-9]{2}| [AP]M)?";
const MONTH: &str = "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?\
    |Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)";
const TIME_UNIT: &str = "(?:[numµμ]?s|[num]?secs?|(?:nano|micro|milli)?seconds?|millis|micros|nanos\
    |mins|minutes?|hrs?|hours?)";
/// What names a time or a rate, in a key or at the head of a column: by its meaning, and by its unit.
const QUANTITY: &str = "(?i-u:(?:run|up|wall|cpu|gpu)?time|timing|timestamp|elapsed|duration|latency\
    |throughput|bandwidth|speedup|eta|wall|p?pid|tid)";
const UNIT: &str = "(?i-u:[num]s|[num]?secs?|(?:milli)?seconds|millis|[kmgt]flops|[kmg]bps|fps|qps|per_s\
    |[a-z]+/s(?:ec)?)";

fn compile(pattern: &str) -> Regex {
    // Unicode word boundaries would keep the matcher off its fast path.
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
}

/// What shows by its form, or by its unit.
static EVIDENT: LazyLock<Regex> = LazyLock::new(|| {
    let weekday = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?";
    let (hex, two) = ("[0-9a-fA-F]", "[0-9]{2}");
    let kinds = [
        // glog's prefix, with its thread id.
        format!(r"\b[IWEF][0-9]{{4,8}} {CLOCK} +[0-9]+"),
        format!(r"\b[0-9]{{4}}[-/]{two}[-/]{two}(?:[T _](?:{CLOCK}|{two}:{two})|\b)"),
        format!(r"\b[0-9]{{1,2}}[/.][0-9]{{1,2}}[/.]20{two}\b|\b{two}/{two}/{two}\b"),
        r"\b20[0-9]{6}[-T_][0-9]{6}Z?".to_owned(),
        format!(r"\b{weekday}[0-9]{{1,2}}[ /-]{MONTH}[ /-][0-9]{{4}}\b"),
        format!(
            r"\b{weekday}{MONTH} +[0-9]{{1,2}}\b,?(?: {CLOCK}(?: [A-Z]{{3,4}}\b)?)?(?: 20{two}\b)?"
        ),
        format!(r"\b{CLOCK}"),
        // A progress bar's times, and the seconds since the start that open a log's line.
        format!(r"\[{two}:{two}(?:<[0-9:?]+|\])|^\[ *\+?[0-9]+\.[0-9]{{2,}}\] "),
        format!(r"\b(?:{NUMBER}|inf) ?[A-Za-z]*(?: [a-z]+)?(?: ?/ ?| per )(?:{TIME_UNIT}|min|h)\b"),
        format!(r"\b(?:{NUMBER}|inf) ?(?i-u:[kmgtp]?flops|[kmgt]ops|[kmg]bps|[fqi]ps|iops)\b"),
        format!(r"\b(?:[0-9]+h ?)?(?:[0-9]+m(?:in)? ?)?{NUMBER} *{TIME_UNIT}\b(?:/[a-z]+)?"),
        format!(r"\b{NUMBER}(?:min\b| min$|x (?:faster|slower|speedup))"),
        r"\b(?i-u:process) [0-9]{3,}".to_owned(),
        // Most checksums have 8 or 16 digits, and an address has 12.
        format!(r"\b0x0*[5-7a-fA-F]{hex}{{11}}\b"),
        format!(r"(?:@|\b(?i-u:at|ptr|pointer|addr|address)) *[:=]? *0x{hex}+"),
        format!(r"\b{hex}{{8}}(?:-{hex}{{4}}){{3}}-{hex}{{12}}\b"),
    ];
    compile(&kinds.join("|"))
});

/// What shows by its key, as in "CPU time used: 0.31" and "tokens/s=100". The value is the group.
static KEYED: LazyLock<Regex> = LazyLock::new(|| {
    let filler =
        "(?i-u:used|taken|spent|was|is|total|elapsed|avg|average|mean|median|min|max|p[0-9]+)";
    let subject = r"(?: (?:for|per|in|of|to)(?: [A-Za-z_]+){1,3}(?: [0-9]+:)?)?";
    let key = format!(
        r"(?:\b|_)(?:{QUANTITY}(?:_[a-z0-9]+)?(?: {filler})*{subject}|{UNIT}(?:_[a-z]+)?)|[a-z](?:Time|Ms|Millis|Nanos|Seconds)"
    );
    let unit = r"(?: ?[(\[][^)\]]{1,12}[)\]])?";
    compile(&format!(
        r#"(?:{key}){unit}["']? *[:= ] *"?((?:[0-9]+:)*{NUMBER}x?|inf\b)|\btook ([0-9]+\.[0-9]+)"#
    ))
});

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"(?:\b|_)(?:{QUANTITY}|(?i-u:date))(?:\b|_)")));
static HEADING_WITH_UNIT: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"(?:\b|_){UNIT}(?:\b|_)|\(s\)")));

#[derive(Clone, Copy, PartialEq)]
enum Heading {
    Other,
    /// As "Time", which may also open a sentence. Whole numbers below it still count.
    Quantity,
    Unit,
}

/// Finds the noise in each line of one text, in order.
#[derive(Clone, Default, PartialEq)]
pub struct Noise {
    /// Of the table that is under way.
    columns: Vec<Heading>,
}

fn has_digit(line: &str) -> bool {
    line.bytes().any(|byte| byte.is_ascii_digit())
}

fn is_separated(line: &str) -> bool {
    line.contains([',', ';', '|', '\t'])
}

/// A row's cells: between its separators, or else its words with any unit in brackets.
fn cells(line: &str) -> Vec<Range<usize>> {
    static SEPARATED: LazyLock<Regex> = LazyLock::new(|| compile(r"[^,;|\t]+"));
    static SPACED: LazyLock<Regex> = LazyLock::new(|| compile(r"[^ ]+(?: [(\[][^)\]]*[)\]])?"));
    let cell = if is_separated(line) {
        &SEPARATED
    } else {
        &SPACED
    };
    cell.find_iter(line).map(|cell| cell.range()).collect()
}

impl Noise {
    /// Sorted by their starts; they may overlap.
    pub fn find(&mut self, line: &str) -> Vec<Range<usize>> {
        if !has_digit(line) {
            self.note_heading(line);
            return Vec::new();
        }
        let mut found = evident(line);
        if KEYED.is_match(line) {
            let keyed = KEYED
                .captures_iter(line)
                .filter(|it| !is_unit_of_a_number(line, it));
            found.extend(keyed.filter_map(|it| Some(it.get(1).or(it.get(2))?.range())));
        }
        found.extend(self.timed_cells(line));
        found.sort_by_key(|range| range.start);
        found
    }

    /// Keeps track of tables, for a line whose own noise is not wanted.
    pub fn pass(&mut self, line: &str) {
        if !has_digit(line) {
            self.note_heading(line);
        } else if !self.columns.is_empty() {
            self.timed_cells(line);
        }
    }

    fn note_heading(&mut self, line: &str) {
        let heading = |text: &str| match () {
            _ if HEADING_WITH_UNIT.is_match(text) => Heading::Unit,
            _ if HEADING.is_match(text) && is_separated(line) => Heading::Unit,
            _ if HEADING.is_match(text) => Heading::Quantity,
            _ => Heading::Other,
        };
        if heading(line) != Heading::Other && !line.ends_with([':', '.']) {
            self.columns = cells(line)
                .into_iter()
                .map(|cell| heading(&line[cell]))
                .collect();
        }
    }

    fn timed_cells(&mut self, line: &str) -> Vec<Range<usize>> {
        let cells = if self.columns.is_empty() {
            Vec::new()
        } else {
            cells(line)
        };
        let is_number = |cell: &Range<usize>| line[cell.clone()].trim().parse::<f64>().is_ok();
        // A sentence such as "no time left" heads no table, and "the sum 10" is not its row.
        let is_row = is_separated(line) || cells.iter().filter(|cell| is_number(cell)).count() > 1;
        if cells.len() != self.columns.len() || !is_row {
            self.columns.clear();
        }
        let is_timed = |(cell, heading): &(Range<usize>, &Heading)| match heading {
            Heading::Other => false,
            Heading::Quantity => is_number(cell) && line[cell.clone()].contains('.'),
            Heading::Unit => is_number(cell),
        };
        let cells = cells.into_iter().zip(&self.columns);
        cells.filter(is_timed).map(|(cell, _)| cell).collect()
    }
}

fn word_before(line: &str, at: usize) -> String {
    let before = line[..at].trim_end_matches([' ', ':', '=']);
    let word = before.rsplit(|c: char| !c.is_alphanumeric()).next();
    word.unwrap_or_default().to_lowercase()
}

fn evident(line: &str) -> Vec<Range<usize>> {
    let all: Vec<_> = EVIDENT.find_iter(line).collect();
    let holds = |&(index, found): &(usize, &regex::Match)| {
        let (text, rest) = (found.as_str(), &line[found.end()..]);
        if text.starts_with("0x") {
            let word = word_before(line, found.start());
            return !["sum", "hash", "crc", "digest"]
                .iter()
                .any(|it| word.contains(it));
        }
        // In "loss 0.52 img/s 1234" and "n=5 s=10", the unit is the key of the next number.
        let has_unit = text.contains(' ')
            && text.starts_with(|c: char| c.is_ascii_digit())
            && text.ends_with(char::is_alphabetic);
        let next = rest.trim_start_matches([' ', ':', '=']);
        let next_is_noise = all
            .get(index + 1)
            .is_some_and(|it| it.start() == line.len() - next.len());
        if !has_unit
            || text.contains(':')
            || next_is_noise
            || !next.starts_with(|c: char| c.is_ascii_digit())
        {
            return true;
        }
        let word = word_before(line, found.start());
        ["", "took", "in", "after", "at"].contains(&&*word)
            || word.starts_with(|c: char| c.is_ascii_digit())
            || HEADING.is_match(&word)
    };
    all.iter()
        .enumerate()
        .filter(holds)
        .map(|(_, found)| found.range())
        .collect()
}

/// As the `ms` of "3 ms 10 rows", which is no key of the 10.
fn is_unit_of_a_number(line: &str, keyed: &regex::Captures) -> bool {
    let (whole, value) = (keyed.get_match(), keyed.get(1));
    let key = value.map_or("", |value| &line[whole.start()..value.start()]);
    let follows_number = line[..whole.start()]
        .trim_end()
        .ends_with(|c: char| c.is_ascii_digit());
    let is_assigned = key.contains('=') || (key.contains(':') && key.contains('/'));
    follows_number
        && !is_assigned
        && HEADING_WITH_UNIT
            .find(key)
            .is_some_and(|unit| unit.start() == 0)
}

//! The ways to write the name of a native function or a kernel.

use cpp_demangle::{DemangleOptions, Symbol};
use cufaultinj_guest::with_large_stack;

/// What compilers append to the copies and pieces that they make of a function.
const CLONES: [&str; 8] = [
    ".cold",
    ".constprop.",
    ".isra.",
    ".llvm.",
    ".localalias",
    ".lto_priv.",
    ".part.",
    "._omp_fn.",
];

/// Those whose signs could be taken for brackets, the longest first.
const OPERATORS: [&str; 13] = [
    "<<=", ">>=", "<=>", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">",
];

/// Every way to write a linked name, the fullest first: `void scale<int>(int*)`, `scale<int>`,
/// and as it is.
pub fn spellings(linked: &str) -> Vec<String> {
    with_large_stack(|| spell(linked))
}

fn spell(linked: &str) -> Vec<String> {
    // Linkers write `f@@VERSION`.
    let plain = without_clone(linked.split('@').next().unwrap_or(linked));
    let mut names = Vec::new();
    let rust = rustc_demangle::try_demangle(plain).ok();
    names.extend(rust.map(|name| format!("{name:#}")));
    // Only `_Z` starts a mangled function: the demangler would read a C function `f` as `float`.
    if plain.starts_with("_Z")
        && let Ok(cpp) = Symbol::new(plain)
    {
        let bare = DemangleOptions::new().no_params().no_return_type();
        names.extend(cpp.demangle());
        names.extend(cpp.demangle_with_options(&bare));
    }
    names.extend([plain, linked].map(str::to_owned));
    names.dedup();
    names
}

pub fn demangle(linked: &str) -> String {
    spellings(linked).swap_remove(0)
}

fn without_clone(name: &str) -> &str {
    let suffix = CLONES.iter().filter_map(|clone| name.find(clone)).min();
    &name[..suffix.unwrap_or(name.len())]
}

/// `ns::Pool::take` for `T* ns::Pool<T>::take(unsigned long) const [clone .cold]`.
pub fn shorten(function: &str) -> String {
    let name = shorten_compiled(function);
    from_cython(&name).unwrap_or(name)
}

/// `cupy.cuda.memory.alloc` for `__pyx_pf_4cupy_4cuda_6memory_2alloc`. Each scope follows its
/// length, and the function may follow its number.
fn from_cython(name: &str) -> Option<String> {
    let (_, mut rest) = name.strip_prefix("__pyx_")?.split_once('_')?;
    let mut parts = Vec::new();
    loop {
        let text = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = rest[..rest.len() - text.len()].parse().ok();
        let scope = length.and_then(|length| text.split_at_checked(length));
        match scope.and_then(|(scope, after)| Some((scope, after.strip_prefix('_')?))) {
            Some((scope, after)) => {
                parts.push(scope);
                rest = after;
            }
            None => return (!parts.is_empty()).then(|| format!("{}.{text}", parts.join("."))),
        }
    }
}

fn shorten_compiled(function: &str) -> String {
    let text = function.replace("(anonymous namespace)::", "");
    let mut rest = text.split(" [clone ").next().unwrap_or_default();
    if let Some((_, target)) = rest.split_once(")}, ").filter(|_| rest.starts_with('{')) {
        // A thunk: `{virtual override thunk({offset(-8)}, A::f())}`.
        rest = target;
    }
    let mut name = String::new();
    while let Some(next) = rest.chars().next() {
        let (keep, length) = match next {
            'o' if operator_length(rest) > 0 && (name.is_empty() || name.ends_with(':')) => {
                (true, operator_length(rest))
            }
            // Rust's `<Pool as Drop>::drop`.
            '<' if name.is_empty() => {
                let length = bracket_length(rest);
                let inner = rest.get(1..length - 1).unwrap_or_default();
                name = shorten(inner.split(" as ").next().unwrap_or_default());
                (false, length)
            }
            '(' if !name.is_empty() && !name.ends_with("decltype") && !in_braces(&name) => {
                // Only qualifiers stand between the parameters and what is local to the function.
                let after = bracket_length(rest);
                (
                    false,
                    rest[after..].find("::").map_or(rest.len(), |at| after + at),
                )
            }
            '(' | '<' | '[' => (false, bracket_length(rest)),
            ' ' if !in_braces(&name) => {
                // `operator< <int>` aside, all before a space is the return type.
                if !rest.starts_with(" <") {
                    name.clear();
                }
                (false, 1)
            }
            _ => (true, next.len_utf8()),
        };
        let (part, after) = rest.split_at(length);
        name.extend(keep.then_some(part));
        rest = after;
    }
    let name = without_clone(&name).replace("::::", "::");
    let is_hash = |part: &str| {
        let digits = part.strip_prefix('h').unwrap_or_default();
        digits.len() == 16 && digits.bytes().all(|b| b.is_ascii_hexdigit())
    };
    match name.rsplit_once("::") {
        Some((path, last)) if last.is_empty() || is_hash(last) => path.to_owned(),
        _ if name.is_empty() => function.to_owned(),
        _ => name,
    }
}

/// Whether `name` ends inside something like `{lambda(int)#1}`.
fn in_braces(name: &str) -> bool {
    name.rfind('{') > name.rfind('}')
}

/// The length of the `operator<<` or `operator new[]` that starts `text`, or 0.
fn operator_length(text: &str) -> usize {
    let Some(sign) = text.strip_prefix("operator") else {
        return 0;
    };
    let length = match OPERATORS.iter().find(|known| sign.starts_with(**known)) {
        Some(known) => known.len(),
        None if sign.starts_with(' ') => sign.find(['(', '<']).unwrap_or(sign.len()),
        None => return 0,
    };
    "operator".len() + length
}

/// The length of the bracket that starts `text`, with all that it holds.
fn bracket_length(text: &str) -> usize {
    let mut open = Vec::new();
    let mut skip_to = 0;
    for (at, c) in text.char_indices() {
        match (c, open.last()) {
            _ if at < skip_to => {}
            ('o', _) if text[..at].ends_with([':', '&', ' ', '<', '(']) => {
                skip_to = at + operator_length(&text[at..]);
            }
            ('-', _) if text[at..].starts_with("->") => skip_to = at + 2,
            // In parentheses, `<` and `>` may be comparisons.
            ('(' | '[', _) | ('<', None | Some('<')) => open.push(c),
            (')', Some('(')) | (']', Some('[')) | ('>', Some('<')) => drop(open.pop()),
            _ => {}
        }
        if open.is_empty() {
            return at + 1;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpp_clone_goes_by_its_function_with_or_without_parameters() {
        let names = spellings("_ZN3rmm4pool8allocateEm.isra.0");
        assert_eq!(
            names[..2],
            ["rmm::pool::allocate(unsigned long)", "rmm::pool::allocate"]
        );
    }

    #[test]
    fn deeply_nested_templates_fit_a_small_thread() {
        for depth in [5, 10, 20, 40, 1000] {
            let name = format!("_Z1fI{}i{}Evv", "1aI".repeat(depth), "E".repeat(depth));
            let thread = std::thread::Builder::new().stack_size(24 << 10);
            let names = thread.spawn(move || spellings(&name));
            let names = names.unwrap().join().unwrap();
            assert!(depth > 10 || names[0].starts_with("void f<a<a<"));
        }
    }

    #[test]
    fn linked_names_are_shortened() {
        for (linked, short) in [
            ("w", "w"),
            ("f.part.0", "f"),
            ("load.constprop.0.isra.0", "load"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("_Z4stepi.cold", "step"),
            ("_Z5scaleIiEvPT_", "scale"),
            ("_ZN12_GLOBAL__N_14Pool4takeEm", "Pool::take"),
            ("_ZNK1A4nameB5cxx11Ev", "A::name"),
            ("_ZN1AD2Ev", "A::~A"),
            ("_ZN1AclEi", "A::operator()"),
            ("_ZN1AixEi", "A::operator[]"),
            ("_ZN1ApLEi", "A::operator+="),
            ("_ZNK1AptEv", "A::operator->"),
            ("_ZNK1AcvbEv", "A::operator bool"),
            ("_Znam", "operator new[]"),
            ("_ZlsRSoRK1A", "operator<<"),
            ("_ZlsIiERSoS0_RK1AIT_E", "operator<<"),
            ("_ZltIiEbRK1AIT_ES4_", "operator<"),
            ("_ZZ4mainENKUliE_clEi", "main::{lambda#1}::operator()"),
            ("_ZZNK1A1fEvENKUlvE0_clEv", "A::f::{lambda#2}::operator()"),
            ("_ZThn8_N1A1fEv", "A::f"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_RINvCs1_3app3runjEB2_", "app::run"),
        ] {
            assert_eq!(shorten(&demangle(linked)), short, "{}", demangle(linked));
        }
    }

    #[test]
    fn names_in_stored_reports_are_shortened() {
        for (function, short) in [
            ("launch(float*) [clone .isra.0] [clone .cold]", "launch"),
            ("step.cold", "step"),
            (
                "std::enable_if<(1)>(0), void>::type a::b<3>(int) &&",
                "a::b",
            ),
            ("decltype ((f)({parm#1})) call<F>(F)", "call"),
            ("unsigned int run<&A::operator>, int>(int (*)(int))", "run"),
            ("void run<year_operator<1> >(int)", "run"),
            ("operators::add(int)", "operators::add"),
            ("<app::Pool<T> as core::ops::Drop>::drop", "app::Pool::drop"),
            ("app::<impl A for B>::f::{{closure}}", "app::f::{{closure}}"),
            ("app::run::h0123456789abcdef", "app::run"),
            (
                "__pyx_f_4cupy_5Graph_from_stream(long)",
                "cupy.Graph.from_stream",
            ),
            (
                "__pyx_pf_4cupy_7_Stream_30end_capture",
                "cupy._Stream.end_capture",
            ),
            ("__pyx_tp_new_4cupy", "__pyx_tp_new_4cupy"),
            ("<é", "<é"),
            ("(", "("),
        ] {
            assert_eq!(shorten(function), short);
        }
    }
}

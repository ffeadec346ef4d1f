//! Tells from a command, without running it, whether `--preload` can serve it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::failure::{Failure, cannot_start};
use crate::text::quote;

fn locate(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(PathBuf::from(program)).filter(|it| it.is_file());
    }
    let folders = std::env::var_os("PATH")?;
    let mut paths = std::env::split_paths(&folders).map(|folder| folder.join(program));
    paths.find(|path| path.is_file())
}

/// `python`, `python3.14t`.
fn is_interpreter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let version = name.strip_prefix("python");
    version.is_some_and(|it| it.is_empty() || it.starts_with('3'))
}

/// The words after the interpreter in a script's first line. Where that would be too long, pip
/// has `sh` run the second.
fn in_script(path: &Path) -> Option<Vec<String>> {
    let mut start = Vec::new();
    File::open(path)
        .ok()?
        .take(4096)
        .read_to_end(&mut start)
        .ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut lines = start.strip_prefix("#!")?.lines();
    let first = lines.next()?;
    let line = lines
        .next()
        .filter(|it| it.starts_with("'''exec'"))
        .unwrap_or(first);
    let mut words = line.split_whitespace();
    words.find(|word| is_interpreter(Path::new(word.trim_matches(['"', '\'']))))?;
    Some(words.map(String::from).collect())
}

/// The option, if any, with which the interpreter would not load the server.
fn isolating_option(arguments: Vec<String>) -> Option<char> {
    let mut words = arguments.iter();
    loop {
        let letters = words
            .next()?
            .strip_prefix('-')
            .filter(|it| !it.starts_with('-'))?;
        for (at, letter) in letters.char_indices() {
            match letter {
                'E' | 'I' | 'S' => return Some(letter),
                'c' | 'm' => return None,
                'W' | 'X' if at + 1 < letters.len() => break,
                'W' | 'X' => drop(words.next()),
                _ => {}
            }
        }
    }
}

/// Why it cannot, if so.
pub fn unfit(command: &[OsString]) -> Result<Option<String>, Failure> {
    let missing = || cannot_start(&command[0], &io::ErrorKind::NotFound.into());
    let path = locate(&command[0]).ok_or_else(missing)?;
    // Those of pyenv and its like, which become the command that they are named after.
    let is_shim = path.parent().is_some_and(|it| it.ends_with("shims"));
    let arguments = match is_interpreter(&path) {
        true => Some(Vec::from_iter(
            command[1..]
                .iter()
                .map(|it| it.to_string_lossy().into_owned()),
        )),
        false => in_script(&path).or(is_shim.then(Vec::new)),
    };
    let Some(arguments) = arguments else {
        let program = quote(&command[0]);
        return Ok(Some(format!(
            "{program} is neither Python 3 nor a script that names it after #!"
        )));
    };
    let unheard =
        |letter| format!("Python's -{letter} keeps it from loading what makes the imports");
    Ok(isolating_option(arguments).map(unheard))
}

#[test]
fn only_the_interpreters_own_options_count() {
    let option = |line: &str| isolating_option(line.split(' ').map(String::from).collect());
    assert_eq!(option("-uI train.py"), Some('I'));
    assert_eq!(option("-X dev -WError -S"), Some('S'));
    for line in ["-u train.py -E", "-um pytest -E", "-cIMPORT", "-W -E"] {
        assert_eq!(option(line), None, "{line}");
    }
}

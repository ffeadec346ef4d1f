//! Gives frames their function, file and line.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, ReadCache, SymbolKind};

use super::model::Frame;
use crate::text::printable;

/// Reads each module once.
#[derive(Default)]
pub struct Symbols(HashMap<PathBuf, Module>);

struct Module {
    debug_info: Option<addr2line::Loader>,
    /// Sorted. With their ends, so that code in a stripped library is not named after a neighbour.
    functions: Vec<(u64, u64, Box<str>)>,
}

impl Symbols {
    /// The frames at one address: several where calls were inlined, the innermost first.
    pub fn resolve(&mut self, path: &Path, offset: u64) -> Vec<Frame> {
        let module = self.0.entry(path.to_owned()).or_insert_with(|| Module {
            debug_info: addr2line::Loader::new(path).ok(),
            functions: functions(path).unwrap_or_default(),
        });
        let bare = Frame {
            module: printable(&path.to_string_lossy()),
            offset,
            function: None,
            file: None,
            line: None,
        };
        let mut frames = module.source_frames(&bare).unwrap_or_default();
        if frames.is_empty() {
            frames.push(bare);
        }
        if let Some(outermost) = frames.last_mut() {
            outermost.function = module.symbol(offset).or(outermost.function.take());
        }
        frames
    }
}

impl Module {
    fn source_frames(&self, bare: &Frame) -> Option<Vec<Frame>> {
        let mut found = self.debug_info.as_ref()?.find_frames(bare.offset).ok()?;
        let mut frames = Vec::new();
        while let Ok(Some(frame)) = found.next() {
            let function = frame.function.as_ref().and_then(|f| f.demangle().ok());
            let location = frame.location.as_ref();
            frames.push(Frame {
                function: function.as_deref().map(printable),
                file: location.and_then(|l| l.file).map(printable),
                line: location.and_then(|l| l.line),
                ..bare.clone()
            });
        }
        Some(frames)
    }

    fn symbol(&self, offset: u64) -> Option<String> {
        let after = self.functions.partition_point(|f| f.0 <= offset);
        let (_, end, name) = self.functions[..after].last()?;
        (offset < *end).then(|| printable(&addr2line::demangle_auto((**name).into(), None)))
    }
}

fn functions(path: &Path) -> Option<Vec<(u64, u64, Box<str>)>> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let mut functions: Vec<_> = (file.symbols().chain(file.dynamic_symbols()))
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0)
        .filter_map(|symbol| {
            let end = symbol.address().checked_add(symbol.size())?;
            Some((symbol.address(), end, symbol.name().ok()?.into()))
        })
        .collect();
    functions.sort_unstable();
    Some(functions)
}

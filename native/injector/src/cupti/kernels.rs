//! The names of kernels, demangled once.

use std::ffi::{CStr, CString};
use std::rc::Rc;

use cpp_demangle::{DemangleOptions, Symbol};
use cufaultinj_core::Name;
use rustc_hash::FxHashMap;

const MAX_KERNELS: usize = 2048;

/// Keyed by the address of the mangled name. An unloaded kernel's address may be used again, so
/// a hit compares the text too.
#[derive(Default)]
pub struct KernelNames(FxHashMap<usize, (CString, Rc<Name>)>);

impl KernelNames {
    pub(super) fn get(&mut self, mangled: &CStr) -> Rc<Name> {
        let address = mangled.as_ptr() as usize;
        if let Some((known, name)) = self.0.get(&address)
            && **known == *mangled
        {
            return Rc::clone(name);
        }
        if self.0.len() == MAX_KERNELS {
            self.0.clear();
        }
        let name = Rc::new(Name::new(spellings(mangled)));
        self.0
            .insert(address, (mangled.to_owned(), Rc::clone(&name)));
        name
    }
}

/// `void scale<int>(int*)`, `scale<int>`, and the mangled name.
fn spellings(mangled: &CStr) -> Vec<String> {
    // Only `_Z` starts a mangled function: the demangler would read a C kernel `f` as `float`.
    let symbol = mangled
        .to_bytes()
        .starts_with(b"_Z")
        .then(|| Symbol::new(mangled.to_bytes()).ok());
    let forms = [
        DemangleOptions::new(),
        DemangleOptions::new().no_params().no_return_type(),
    ];
    let symbol = symbol.flatten();
    let demangled = forms
        .iter()
        .filter_map(|form| symbol.as_ref()?.demangle_with_options(form).ok());
    demangled
        .chain([mangled.to_string_lossy().into_owned()])
        .collect()
}

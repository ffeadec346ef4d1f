//! The `caller` filter.

use crate::java::Position;
use crate::memo::Memo;
use crate::memory::keeping_errno;
use crate::module::Location;
use crate::{Stack, in_use, spellings};
use cufaultinj_guest::with_large_stack;
use wildmatch::WildMatch;

/// A glob on the libraries, functions and Java or Python lines of a stack.
pub struct Caller {
    glob: WildMatch,
    /// Unpacking a library from a jar can take seconds, so it is not done for a glob that is
    /// plainly meant for a file or for another language.
    may_unpack: bool,
    native: Memo<Location, bool>,
    java: Memo<Position, bool>,
    python: Memo<(u64, u32), bool>,
}

impl Caller {
    pub fn new(glob: &str) -> Caller {
        Caller {
            glob: WildMatch::new(glob),
            may_unpack: !glob.contains(['.', '/']),
            native: Memo::new(),
            java: Memo::new(),
            python: Memo::new(),
        }
    }

    /// Whether the glob matches some frame. A native function that the compiler inlined has none.
    pub fn matches(&self, stack: &Stack) -> bool {
        let _in_use = in_use();
        let fits = |spellings: Vec<String>| spellings.iter().any(|s| self.glob.matches(s));
        (self.java).any(&stack.java, |it| it.position, |it| fits(it.spellings()))
            || (self.python).any(&stack.python, |it| it.key(), |it| fits(it.spellings()))
            || (self.native).any(stack.locations(), |at| *at, |at| self.in_native(*at))
    }

    fn in_native(&self, location: Location) -> bool {
        let module = location.module();
        let path = module.path.to_string_lossy();
        let files = [crate::file_name(&path), &path].into_iter();
        files
            .chain(module.soname.as_deref())
            .any(|name| self.glob.matches(name))
            || keeping_errno(|| with_large_stack(|| location.functions(self.may_unpack)))
                .iter()
                .flat_map(|linked| spellings(linked))
                .any(|name| self.glob.matches(&name))
    }
}

//! What only the parameters of a library's call have. Some are behind its handles, and it is asked.

use std::mem::transmute_copy;

use cufaultinj_core::catalogue::Table;
use cufaultinj_core::catalogue::extras::{Count, Element, Shape, Type};

use super::Params;
use crate::driver::{Handle, fetch};
use crate::loader::function_beside;

/// The result of a product or a collective: `batches` matrices of `columns` runs of `rows` elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub address: u64,
    /// `address` is that of a list in device memory, with each matrix's.
    pub is_list: bool,
    pub element: Element,
    pub rows: u64,
    pub columns: u64,
    /// The elements from one run to the next.
    pub leading: u64,
    pub batches: u64,
    /// The elements from one matrix to the next.
    pub stride: i64,
}

impl Output {
    /// Without the gaps.
    pub fn bytes(&self) -> u64 {
        let counts = [self.rows, self.columns, self.batches];
        (counts.into_iter()).fold(self.element.bytes(), u64::saturating_mul)
    }
}

impl Params<'_> {
    /// For the call of a library's function at this address.
    #[inline]
    pub fn made_at(self, origin: usize) -> Self {
        Self { origin, ..self }
    }

    fn table(&self) -> Option<&'static Table> {
        Some(self.id.info().library?.table())
    }

    /// A function of the copy of the library that was called.
    ///
    /// # Safety
    /// `F` must be its type.
    pub unsafe fn beside<F: Copy>(&self, name: &'static str) -> Option<F> {
        // SAFETY: as required of the caller.
        function_beside(self.origin, name).map(|address| unsafe { transmute_copy(&address) })
    }

    /// # Safety
    /// The function `name` must write a `T` for `handle`.
    unsafe fn ask<T: Default>(&self, name: &'static str, handle: Handle) -> Option<T> {
        // SAFETY: as required of the caller. The program's own call is to find a null handle.
        unsafe {
            let get: unsafe extern "C" fn(Handle, *mut T) -> i32 = self.beside(name)?;
            (handle != 0).then(|| fetch(|out| get(handle, out)).ok())?
        }
    }

    pub(super) fn stream_of(&self, handle: Handle) -> Option<Handle> {
        // SAFETY: the program is passing the same handle to the library.
        unsafe { self.ask(self.table()?.stream_of, handle) }
    }

    fn signed(&self, Count { at, is_int }: Count) -> Option<i64> {
        // SAFETY: by `Params::new`, the offsets of the row are those of these words.
        let word: i64 = unsafe { self.fields.get(at) }?;
        Some(if is_int { (word as i32).into() } else { word })
    }

    pub(super) fn count(&self, count: Count) -> Option<u64> {
        self.signed(count)?.try_into().ok()
    }

    pub(super) fn element(&self) -> Option<Element> {
        match self.row().extras?.element? {
            Type::Fixed(element) => Some(element),
            // SAFETY: as in `signed`.
            Type::Field(at) => self.table()?.element(unsafe { self.fields.get(at) }?),
        }
    }

    pub fn communicator(&self) -> Option<Handle> {
        // SAFETY: as in `signed`.
        unsafe { self.fields.get(self.row().extras?.communicator?) }
    }

    /// What the call writes in this process, if the row and the library can tell.
    pub fn output(&self) -> Option<Output> {
        let (extras, table) = (self.row().extras?, self.table()?);
        // SAFETY: as in `signed`, and the program is passing the same communicator to the library.
        let (address, of_communicator) = unsafe {
            let ask = |name| self.ask::<i32>(name, self.communicator()?);
            if let Some(root) = extras.root
                && ask(table.rank_of)? != self.fields.get::<i32>(root)?
            {
                return None;
            }
            (self.fields.get(extras.output?)?, ask)
        };
        let (rows, columns, leading) = match extras.shape? {
            Shape::Run(count) => (self.count(count)?, 1, self.count(count)?),
            Shape::Runs(count) => {
                let ranks = of_communicator(table.ranks_of)?.try_into().ok()?;
                (self.count(count)?, ranks, self.count(count)?)
            }
            Shape::Matrix {
                rows,
                columns,
                leading,
            } => (
                self.count(rows)?,
                self.count(columns)?,
                self.count(leading)?,
            ),
            // SAFETY: as in `signed`.
            Shape::Layout(at) => return self.laid_out(address, unsafe { self.fields.get(at) }?),
        };
        Some(Output {
            address,
            is_list: extras.is_list,
            element: self.element()?,
            rows,
            columns,
            leading,
            batches: extras.batches.map_or(Some(1), |it| self.count(it))?,
            stride: extras.stride.map_or(Some(0), |it| self.signed(it))?,
        })
    }

    /// By the attributes of a `cublasLtMatrixLayout_t`, each a number and a size.
    fn laid_out(&self, address: u64, layout: Handle) -> Option<Output> {
        const TYPE: (u32, usize) = (0, 4);
        const ORDER: (u32, usize) = (1, 4);
        const ROWS: (u32, usize) = (2, 8);
        const COLUMNS: (u32, usize) = (3, 8);
        const LEADING: (u32, usize) = (4, 8);
        const BATCHES: (u32, usize) = (5, 4);
        const STRIDE: (u32, usize) = (6, 8);
        const PLANE_OFFSET: (u32, usize) = (7, 8);
        const BATCH_MODE: (u32, usize) = (8, 4);
        type Get = unsafe extern "C" fn(Handle, u32, *mut u64, usize, *mut usize) -> i32;
        let table = self.table().filter(|_| layout != 0)?;
        // SAFETY: the program is passing the same layout, and no attribute is longer than a word.
        let get = unsafe {
            let get: Get = self.beside(table.layout_of)?;
            move |(number, size)| fetch(|out| get(layout, number, out, size, &mut 0)).ok()
        };
        // The other orders are tiled, and a plane's offset keeps an element's halves apart.
        let (rows, columns) = match (get(ORDER)?, get(PLANE_OFFSET)?) {
            (0, 0) => (get(ROWS)?, get(COLUMNS)?),
            (1, 0) => (get(COLUMNS)?, get(ROWS)?),
            _ => return None,
        };
        // Older releases have no modes. One that we do not know may give the address any meaning.
        let is_list = match get(BATCH_MODE) {
            None | Some(0) => false,
            Some(1) => true,
            Some(_) => return None,
        };
        Some(Output {
            address,
            is_list,
            element: table.element(get(TYPE)? as i32)?,
            rows,
            columns,
            leading: get(LEADING)?,
            batches: get(BATCHES)?,
            stride: get(STRIDE)?.cast_signed(),
        })
    }
}

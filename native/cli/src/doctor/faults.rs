//! Sets a rule, makes real driver calls, and looks at what they returned and did.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use libloading::os::unix::Library;
use serde_json::json;

use super::calls::{Injector, Status, cu};

type Proof = (
    &'static str,
    fn(&Library, &Injector) -> Result<&'static str>,
);

pub const PROOFS: [Proof; 5] = [
    ("allocation", allocation),
    ("copy", copy),
    ("launch", launch),
    ("corrupt", corrupt),
    ("sticky", sticky),
];
/// Comes last, since it ends the context.
pub const EXCEPTION: Proof = ("exception", exception);

const WRITE_ONE: &CStr = c"
.version 6.0
.target sm_50
.address_size 64
.visible .entry write_one(.param .u64 to) {
  .reg .u64 %address, %one;
  ld.param.u64 %address, [to];
  mov.u64 %one, 1;
  st.u64 [%address], %one;
  ret;
}";

/// Eight bytes of device memory, which the end of the process frees.
struct Cell<'a>(&'a Library, u64);

impl Cell<'_> {
    fn zero(driver: &Library) -> Result<Cell<'_>> {
        let mut cell = Cell(driver, 0);
        cu!(driver, cuMemAlloc_v2(&mut cell.1 => *mut u64, 8 => usize)).is(0)?;
        cell.write(0)?.is(0)?;
        Ok(cell)
    }

    fn write(&self, value: u64) -> Result<Status> {
        Ok(cu!(self.0, cuMemcpyHtoD_v2(self.1 => u64, &value => *const u64, 8 => usize)))
    }

    fn read(&self) -> Result<u64> {
        let mut value = 0;
        cu!(self.0, cuCtxSynchronize()).is(0)?;
        cu!(self.0, cuMemcpyDtoH_v2(&mut value => *mut u64, self.1 => u64, 8 => usize)).is(0)?;
        Ok(value)
    }
}

fn allocation(driver: &Library, injector: &Injector) -> Result<&'static str> {
    injector.with_rule(json!({"call": "@alloc", "times": 1}), || {
        let mut address = 0;
        cu!(driver, cuMemAlloc_v2(&mut address => *mut u64, 1 << 20 => usize)).is(2)?;
        ensure!(address == 0, "the failed allocation holds memory");
        Cell::zero(driver)?;
        Ok("failed once with out-of-memory and held nothing; the next one worked")
    })
}

fn copy(driver: &Library, injector: &Injector) -> Result<&'static str> {
    let cell = Cell::zero(driver)?;
    injector.with_rule(json!({"call": "@copy", "code": 999}), || {
        cell.write(7)?.is(999)
    })?;
    ensure!(cell.read()? == 0, "the failed copy moved its data");
    Ok("failed with the chosen code and moved no data")
}

fn launch(driver: &Library, injector: &Injector) -> Result<&'static str> {
    type Handle = *mut c_void;
    let cell = Cell::zero(driver)?;
    let (mut module, mut kernel) = (null_mut(), null_mut());
    let (ptx, name) = (WRITE_ONE.as_ptr(), c"write_one".as_ptr());
    cu!(driver, cuModuleLoadData(&mut module => *mut Handle, ptx => *const c_char)).is(0)?;
    let out = &raw mut kernel;
    cu!(driver, cuModuleGetFunction(out => *mut Handle, module => Handle, name => *const c_char))
        .is(0)?;
    let parameters = [&raw const cell.1];
    let launch = || -> Result<Status> {
        Ok(cu!(driver, cuLaunchKernel(
            kernel => Handle, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 0 => u32,
            null_mut() => Handle, parameters.as_ptr() => *const *const u64, null_mut() => Handle
        )))
    };
    let rule = json!({"call": "@launch", "kernel": "write_one", "code": 701});
    injector.with_rule(rule, || launch()?.is(701))?;
    ensure!(cell.read()? == 0, "the failed launch ran its kernel");
    launch()?.is(0)?;
    Ok("failed by its kernel's name and did not run; the next one worked")
}

fn corrupt(driver: &Library, injector: &Injector) -> Result<&'static str> {
    let cell = Cell::zero(driver)?;
    injector.with_rule(json!({"call": "@copy", "fault": "corrupt"}), || {
        cell.write(0)?.is(0)
    })?;
    let flipped = cell.read()?.count_ones();
    ensure!(flipped == 1, "{flipped} bits were flipped, not 1");
    Ok("a copy succeeded with exactly one bit flipped")
}

fn sticky(driver: &Library, injector: &Injector) -> Result<&'static str> {
    let cell = Cell::zero(driver)?;
    injector.with_rule(
        json!({"call": "@copy", "fault": "sticky", "code": 214}),
        || {
            cell.write(7)?.is(214)?;
            cu!(driver, cuCtxSynchronize()).is(214)
        },
    )?;
    cell.read()?;
    Ok("an ECC error stayed until its rule was removed")
}

fn exception(driver: &Library, injector: &Injector) -> Result<&'static str> {
    let cell = Cell::zero(driver)?;
    injector.with_rule(json!({"call": "@copy", "fault": "trap"}), || {
        cell.write(7)?.is(719)
    })?;
    cu!(driver, cuCtxSynchronize()).is(719)?;
    Ok("a real trap ended the context")
}

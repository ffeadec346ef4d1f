//! Locks that a `fork` can hold.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks that are held across `fork` are std's: a parking_lot lock may be handed to a waiting
/// thread that does not exist in the child.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Locking that survives a failed test.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even after a panic, so that a failed test can still clean up.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

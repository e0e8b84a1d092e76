//! Living with a target's panics: catching them without printing each one, and locks that survive them.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

thread_local! {
    /// `Some` while a panic on this thread would be caught; then its place and message.
    static CAUGHT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The result of `run`, or where and why it panicked. Other panics print as they did.
pub fn catch<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let previous = take_hook();
        set_hook(Box::new(move |info| {
            if CAUGHT.with_borrow(Option::is_none) {
                return previous(info);
            }
            let place = info.location().map(ToString::to_string).unwrap_or_default();
            CAUGHT
                .set(Some(format!("at {place}: {:?}", info.payload_as_str().unwrap_or_default())));
        }));
    });
    let outer = CAUGHT.replace(Some(String::new()));
    let result = catch_unwind(AssertUnwindSafe(run));
    let message = CAUGHT.replace(outer).filter(|message| !message.is_empty());
    result.map_err(|_| message.unwrap_or_else(|| "on another thread".into()))
}

/// Locks, even if a thread has panicked while it held the lock.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

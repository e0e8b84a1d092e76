//! What a launch needs of its caller.

use crate::memory::storage::Storage;

/// Each method has a default for a host with nothing to say.
pub trait Host<'a> {
    /// The storage that has an address, for a pointer that the kernel makes of an integer.
    fn storage_at(&mut self, _address: usize) -> Option<Storage<'a>> {
        None
    }

    /// Shows the lines of a `tl.device_print`.
    fn print(&mut self, _lines: &str) {}

    /// It is asked several times a second.
    fn is_interrupted(&mut self) -> bool {
        false
    }
}

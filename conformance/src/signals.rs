//! Turning fatal signals into findings.

#![allow(unsafe_code)]

use std::sync::OnceLock;

use libc::{c_int, c_void, sigaction, siginfo_t};

use crate::memory::absorb_guard_fault;
use crate::watchdog;

const FATAL: [(c_int, &str); 6] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGTRAP, "SIGTRAP"),
];

static PREVIOUS: OnceLock<[sigaction; FATAL.len()]> = OnceLock::new();

pub fn name(signal: c_int) -> &'static str {
    FATAL.iter().find(|(number, _)| *number == signal).map_or("a signal", |(_, name)| name)
}

/// Installs the handler, once. Signals that have nothing to do with a case act as they did.
pub fn install() {
    PREVIOUS.get_or_init(|| {
        FATAL.map(|(signal, _)| {
            // SAFETY: all zeros is a valid `sigaction`, and `handle` has the signature that
            // `SA_SIGINFO` asks for. `SA_ONSTACK` lets it run after a stack overflow.
            unsafe {
                let [mut action, mut previous]: [sigaction; 2] = std::mem::zeroed();
                action.sa_sigaction = handle as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
                sigaction(signal, &action, &mut previous);
                previous
            }
        })
    });
}

/// Ends the process at once: destructors and exit handlers may need what a stuck thread holds.
pub fn exit_now(status: c_int) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Uses only atomics and calls that are safe in a signal handler.
extern "C" fn handle(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the system passes a valid `info` to a handler installed with `SA_SIGINFO`.
    let (address, was_sent) = unsafe { ((*info).si_addr().addr(), (*info).si_code <= 0) };
    if matches!(signal, libc::SIGSEGV | libc::SIGBUS) && absorb_guard_fault(address) {
        return;
    }
    if watchdog::note_crash(signal) {
        // SAFETY: both only wait. The watchdog's thread reports the case and ends the process;
        // the alarm does if the crash has left it unable to.
        unsafe {
            libc::alarm(30);
            loop {
                libc::pause();
            }
        }
    }
    let position = FATAL.iter().position(|(number, _)| *number == signal);
    if let Some((previous, position)) = PREVIOUS.get().zip(position) {
        // SAFETY: this puts back an action that the system gave us. A fault happens again on
        // return, but a signal that was sent has to be sent again.
        unsafe {
            sigaction(signal, &previous[position], std::ptr::null_mut());
            if was_sent {
                libc::raise(signal);
            }
        }
    }
}

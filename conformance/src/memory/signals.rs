//! Handing signals to the watchdog, so that a run is reported before the process ends.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::{null, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, Once, OnceLock};

use libc::{SIG_DFL, SIG_IGN, c_int, c_void, sigaction, siginfo_t};

use crate::memory::guards;
use crate::memory::panics::lock;

const FATAL: [(c_int, &str); 6] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGTRAP, "SIGTRAP"),
];
const INTERRUPTS: [(c_int, &str); 3] =
    [(libc::SIGINT, "SIGINT"), (libc::SIGTERM, "SIGTERM"), (libc::SIGHUP, "SIGHUP")];

/// Stands for a call of `exit`, which is handed over as a signal is. No signal has this number.
pub const EXIT: c_int = c_int::MAX;

/// If a signal has left the watchdog unable to end the process, an alarm does after this long.
const LAST_RESORT_SECONDS: u32 = 30;

/// The action that each fatal signal had before ours, and whether that has since stepped down.
static PREVIOUS: OnceLock<[(sigaction, AtomicBool); FATAL.len()]> = OnceLock::new();
/// The process that has a [`Listener`], or 0. A forked copy of it has no watchdog.
static LISTENING: AtomicU32 = AtomicU32::new(0);
static LISTENERS: Mutex<usize> = Mutex::new(0);
/// The first signal that was handed over in its low half, and its [`Origin`] in the high half.
static PENDING: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static ORIGIN: Cell<Origin> = const { Cell::new(Origin::IDLE_THREAD) };
}

/// Where a signal came from: one of the two constants, or a thread that is in a job's case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin(u32);

impl Origin {
    pub const IDLE_THREAD: Self = Self(0);
    pub const ANOTHER_PROCESS: Self = Self(1);

    pub fn unique() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(2);
        Self(NEXT.fetch_add(1, SeqCst))
    }

    /// Makes this the origin of the calling thread's signals, and returns the one before.
    pub fn assume(self) -> Self {
        ORIGIN.replace(self)
    }
}

/// While one of these lives, a signal that would end the process waits in [`pending`]. A crash
/// does so only after [`catch_fatal`].
pub struct Listener(());

impl Listener {
    pub fn new() -> Self {
        static HEARS_EXIT: Once = Once::new();
        // SAFETY: the handler takes no argument, and its code stays loaded until it has run.
        HEARS_EXIT.call_once(|| _ = unsafe { libc::atexit(on_exit) });
        let mut count = lock(&LISTENERS);
        *count += 1;
        LISTENING.store(std::process::id(), SeqCst);
        swap_interrupt_handlers(SIG_DFL, on_interrupt as *const () as usize);
        Self(())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut count = lock(&LISTENERS);
        *count -= 1;
        if *count == 0 {
            swap_interrupt_handlers(on_interrupt as *const () as usize, SIG_DFL);
            LISTENING.store(0, SeqCst);
        }
    }
}

pub fn pending() -> Option<(c_int, Origin)> {
    let both = PENDING.load(SeqCst);
    (both != 0).then_some((both as c_int, Origin((both >> 32) as u32)))
}

pub fn name(signal: c_int) -> &'static str {
    let mut all = FATAL.iter().chain(&INTERRUPTS).chain(&[(EXIT, "exit")]);
    all.find(|(number, _)| *number == signal).map_or("a signal", |(_, name)| name)
}

/// Installs the handler of fatal signals, once. Those that are not ours act as they did.
pub fn catch_fatal() {
    PREVIOUS.get_or_init(|| FATAL.map(|(signal, _)| (catch(signal), AtomicBool::new(false))));
}

/// While it lives, touches of guards reach our handler, even if another has since displaced it.
#[derive(Debug)]
pub struct Precedence([(c_int, sigaction); 2]);

impl Precedence {
    pub fn take() -> Self {
        catch_fatal();
        Self([libc::SIGSEGV, libc::SIGBUS].map(|signal| (signal, catch(signal))))
    }
}

impl Drop for Precedence {
    fn drop(&mut self) {
        for (signal, action) in &self.0 {
            // SAFETY: the system gave us this action for this signal.
            unsafe { sigaction(*signal, action, std::ptr::null_mut()) };
        }
    }
}

/// Ends the process at once: destructors and exit handlers may need what a stuck thread holds.
pub fn exit_now(status: c_int) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Ends the process as `signal` would have, so that a shell or a CI runner sees why.
pub fn die_of(signal: c_int) -> ! {
    raise_default(signal);
    exit_now(128 + signal)
}

/// Inside a handler, it takes effect on return.
fn raise_default(signal: c_int) {
    set_handler(signal, SIG_DFL, 0);
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(signal) };
}

/// A program that handles or ignores an interrupt itself keeps it.
fn swap_interrupt_handlers(old: usize, new: usize) {
    for (signal, _) in INTERRUPTS.into_iter().filter(|&(signal, _)| handler_of(signal) == old) {
        set_handler(signal, new, libc::SA_RESTART);
    }
}

/// `SA_ONSTACK` lets the handler run after a stack overflow.
fn catch(signal: c_int) -> sigaction {
    set_handler(signal, on_fatal as *const () as usize, libc::SA_SIGINFO | libc::SA_ONSTACK)
}

/// Returns the action that it replaces.
fn set_handler(signal: c_int, handler: usize, flags: c_int) -> sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and this file passes only handlers that have the
    // signature which their flags ask for.
    unsafe {
        let [mut action, mut previous]: [sigaction; 2] = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, flags);
        sigaction(signal, &action, &mut previous);
        previous
    }
}

fn handler_of(signal: c_int) -> usize {
    // SAFETY: with no new action, this only fills in `current`, for which all zeros is valid.
    unsafe {
        let mut current: sigaction = std::mem::zeroed();
        sigaction(signal, null(), &mut current);
        current.sa_sigaction
    }
}

// All that follows runs in signal handlers, so it uses only atomics and calls that are safe there.

extern "C" fn on_interrupt(signal: c_int) {
    if !hand_over(signal, Origin::ANOTHER_PROCESS) {
        raise_default(signal);
    }
}

extern "C" fn on_fatal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes a valid `info` to a handler installed with `SA_SIGINFO`. Its
    // address is used only for a fault, and its sender only otherwise.
    let (code, address, sender) = unsafe { ((*info).si_code, (*info).si_addr(), (*info).si_pid()) };
    let is_fault = is_fault(code);
    let is_access = is_fault && matches!(signal, libc::SIGSEGV | libc::SIGBUS);
    if is_access && guards::absorb_fault(address.addr()) {
        return;
    }
    let is_from_here = is_fault || sender as u32 == std::process::id();
    let origin = if is_from_here { ORIGIN.get() } else { Origin::ANOTHER_PROCESS };
    let is_ours = ![Origin::IDLE_THREAD, Origin::ANOTHER_PROCESS].contains(&origin);
    if !is_ours && pass_on(signal, info, context, is_fault) {
        return;
    }
    if !hand_over(signal, origin) {
        raise_default(signal);
    } else if is_from_here {
        wait_for_the_end();
    }
}

/// A kernel that calls `exit(0)` would otherwise end its test as a pass.
extern "C" fn on_exit() {
    if hand_over(EXIT, ORIGIN.get()) {
        wait_for_the_end();
    }
}

/// This thread cannot go on. The watchdog's ends the process.
fn wait_for_the_end() -> ! {
    loop {
        // SAFETY: `pause` only waits.
        unsafe { libc::pause() };
    }
}

/// Whether the CPU raised a signal with this `si_code`, rather than a call such as `kill`.
///
/// Faults have small positive codes everywhere. A signal that was sent has 0 or less on Linux,
/// and 0x10001 or more on macOS and FreeBSD.
fn is_fault(code: c_int) -> bool {
    (1..0x10000).contains(&code)
}

/// Gives a signal to the action that it had before ours. Says whether the process may go on.
fn pass_on(signal: c_int, info: *mut siginfo_t, context: *mut c_void, is_fault: bool) -> bool {
    let position = FATAL.iter().position(|(number, _)| *number == signal);
    let previous = PREVIOUS.get().zip(position).map(|(all, position)| &all[position]);
    let Some((action, has_stepped_down)) = previous.filter(|it| !it.1.load(SeqCst)) else {
        return false;
    };
    let handler = with_exposed_provenance_mut::<()>(action.sa_sigaction);
    match action.sa_sigaction {
        SIG_DFL => return false,
        // A fault that is ignored would only happen again.
        SIG_IGN => return !is_fault,
        // SAFETY: the system gave us this handler, and its flags say which signature it has.
        _ => unsafe {
            type WithInfo = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
            match action.sa_flags & libc::SA_SIGINFO {
                0 => std::mem::transmute::<*mut (), extern "C" fn(c_int)>(handler)(signal),
                _ => std::mem::transmute::<*mut (), WithInfo>(handler)(signal, info, context),
            }
        },
    }
    // Rust's own handler steps down by restoring the default action, which removes ours too.
    let was_removed = catch(signal).sa_sigaction == SIG_DFL;
    has_stepped_down.store(was_removed || action.sa_flags & libc::SA_RESETHAND != 0, SeqCst);
    true
}

/// Says whether there is a watchdog to take the signal.
fn hand_over(signal: c_int, origin: Origin) -> bool {
    let is_heard = LISTENING.load(SeqCst) == std::process::id();
    let both = u64::from(origin.0) << 32 | signal as u64;
    if is_heard && PENDING.compare_exchange(0, both, SeqCst, SeqCst).is_ok() {
        // SAFETY: `alarm` has no preconditions.
        unsafe { libc::alarm(LAST_RESORT_SECONDS) };
    }
    is_heard
}

#[cfg(test)]
mod tests {
    use super::is_fault;

    #[test]
    fn a_signal_that_was_sent_is_no_fault_on_any_system() {
        // SI_USER, SI_QUEUE and SI_TKILL on Linux; SI_USER and SI_QUEUE on macOS and FreeBSD.
        assert!(![0, -1, -6, 0x10001, 0x10002].into_iter().any(is_fault));
        // SEGV_MAPERR and SEGV_ACCERR; Linux's SI_KERNEL, for an address that cannot exist.
        assert!([1, 2, 0x80].into_iter().all(is_fault));
    }
}

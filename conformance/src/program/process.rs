//! A child process that can neither block its parent nor outlive it.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

/// Leads the process group and kills it once its input closes, which happens however we end.
const KEEPER: &str = "read _; kill -s KILL 0";

/// How long a program has to end by itself, or its standard error to drain.
const GRACE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(20);

const STDERR_BYTES: usize = 8 << 10;

#[derive(Debug)]
pub struct Process {
    keeper: Child,
    child: Child,
    /// Dropping it closes the child's input.
    requests: Option<Sender<String>>,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
    /// The end of what it has written there since the last request.
    stderr: Arc<Mutex<Vec<u8>>>,
}

/// Why no line came.
pub enum Silence {
    /// Its output is closed. With no status, it is still running.
    Ended(Option<ExitStatus>),
    Overdue(Duration),
    /// The line is past this many bytes.
    Endless(usize),
}

impl Process {
    pub fn spawn(command_line: &[OsString]) -> io::Result<Self> {
        let mut keeper = Command::new("sh")
            .args(["-c", KEEPER])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let mut child = Command::new(&command_line[0])
            .args(&command_line[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(keeper.id() as i32)
            .spawn()
            .inspect_err(|_| drop(keeper.wait()))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut input, output_pipe), stderr_pipe) = pipes.expect("all three are piped");

        // Each pipe has a thread, since a faulty child can leave any of them full or idle.
        let (requests, pending) = mpsc::channel::<String>();
        thread::spawn(move || pending.iter().try_for_each(|it| input.write_all(it.as_bytes())));
        let (chunks, output) = mpsc::sync_channel(16);
        thread::spawn(move || drain(output_pipe, |chunk| chunks.send(chunk.to_vec()).is_ok()));
        let stderr = Arc::new(Mutex::new(Vec::new()));
        let tail = Arc::clone(&stderr);
        thread::spawn(move || {
            drain(stderr_pipe, |chunk| {
                let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
                tail.extend(chunk);
                let surplus = tail.len().saturating_sub(STDERR_BYTES);
                tail.drain(..surplus);
                true
            });
        });
        Ok(Self { keeper, child, requests: Some(requests), output, unread: Vec::new(), stderr })
    }

    pub fn send(&mut self, line: String) {
        self.take_stderr();
        // If it has stopped reading, then no answer comes, and that is what gets reported.
        let _ = self.requests.as_ref().map(|requests| requests.send(line + "\n"));
    }

    /// The next line that is not blank.
    pub fn receive(&mut self, timeout: Option<Duration>, limit: usize) -> Result<Vec<u8>, Silence> {
        let (started, mut searched, mut has_exited) = (Instant::now(), 0, false);
        loop {
            while let Some(end) = self.unread[searched..].iter().position(|&byte| byte == b'\n') {
                let rest = self.unread.split_off(mem::take(&mut searched) + end + 1);
                let line = mem::replace(&mut self.unread, rest);
                if !line.trim_ascii().is_empty() {
                    return Ok(line);
                }
            }
            searched = self.unread.len();
            if searched > limit {
                return Err(Silence::Endless(limit));
            }
            if let Some(timeout) = timeout.filter(|&timeout| started.elapsed() > timeout) {
                return Err(Silence::Overdue(timeout));
            }
            match self.output.recv_timeout(if has_exited { GRACE } else { POLL }) {
                Ok(chunk) => self.unread.extend(chunk),
                // A process that it started can hold its output open after it is gone.
                Err(RecvTimeoutError::Timeout) if !has_exited => {
                    has_exited = self.status().is_some()
                }
                Err(_) => return Err(Silence::Ended(within_grace(|| self.status()))),
            }
        }
    }

    /// Ends it at once, and returns what it last wrote to standard error.
    pub fn kill(mut self) -> String {
        self.kill_group();
        within_grace(|| (Arc::strong_count(&self.stderr) == 1).then_some(()));
        String::from_utf8_lossy(&self.take_stderr()).into()
    }

    fn kill_group(&mut self) {
        // Waiting closes the keeper's input. The child may have left the group, so it is named too.
        let _ = (self.keeper.wait(), self.child.kill(), self.child.wait());
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    fn take_stderr(&self) -> Vec<u8> {
        mem::take(&mut self.stderr.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.requests = None;
        within_grace(|| self.status());
        self.kill_group();
    }
}

impl fmt::Display for Silence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended(Some(status)) => write!(f, "it ended with {status}"),
            Self::Ended(None) => f.write_str("it closed its standard output"),
            Self::Overdue(timeout) => write!(f, "no answer within {timeout:.1?}"),
            Self::Endless(limit) => write!(f, "its line had not ended after {limit} bytes"),
        }
    }
}

/// Hands each chunk to `take`, until the pipe closes or `take` has had enough.
fn drain(mut pipe: impl Read, mut take: impl FnMut(&[u8]) -> bool) {
    let mut buffer = vec![0; 64 << 10];
    while matches!(pipe.read(&mut buffer), Ok(count @ 1..) if take(&buffer[..count])) {}
}

fn within_grace<T>(mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match poll() {
            None if started.elapsed() < GRACE => thread::sleep(Duration::from_millis(1)),
            result => return result,
        }
    }
}

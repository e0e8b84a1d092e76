//! A child process that can neither block its parent nor outlive it.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, mem};

use crate::targets::program::launch::{Launch, OnStderr, Silence, Transport};

/// Leads the process group and kills it once its input closes, which happens however we end.
const KEEPER: &str = "read _; kill -s KILL 0";

/// How long a program has to end by itself, or its standard error to drain.
const GRACE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(20);

/// How much output is read ahead.
const OUTPUT_CHUNKS: usize = 16;

/// UBSan prints what it finds and then goes on, unless it is told to stop.
const UBSAN_OPTIONS: &str = "halt_on_error=1:";

#[derive(Debug)]
pub struct Process {
    keeper: Child,
    child: Child,
    /// Dropping it closes the child's input.
    requests: Option<Sender<String>>,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
    stderr_reader: JoinHandle<()>,
}

impl Process {
    pub fn spawn(launch: &Launch, on_stderr: OnStderr) -> io::Result<Self> {
        let Launch { command_line, environment, .. } = launch;
        // The last setting of an option counts, so the user's own come after ours.
        let mut ubsan_options = OsString::from(UBSAN_OPTIONS);
        ubsan_options.extend(env::var_os("UBSAN_OPTIONS"));
        let mut keeper = Command::new("sh")
            .args(["-c", KEEPER])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let mut child = Command::new(&command_line[0])
            .args(&command_line[1..])
            .env("UBSAN_OPTIONS", ubsan_options)
            .envs(environment.iter().cloned())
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
        let (chunks, output) = mpsc::sync_channel(OUTPUT_CHUNKS);
        thread::spawn(move || drain(output_pipe, |chunk| chunks.send(chunk.to_vec()).is_ok()));
        let stderr_reader = thread::spawn(move || {
            drain(stderr_pipe, |chunk| {
                on_stderr(chunk);
                true
            });
        });
        let (requests, unread) = (Some(requests), Vec::new());
        Ok(Self { keeper, child, requests, output, unread, stderr_reader })
    }

    fn kill_group(&mut self) {
        // Waiting closes the keeper's input. The child may have left the group, so it is named too.
        let _ = (self.keeper.wait(), self.child.kill(), self.child.wait());
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }
}

impl Transport for Process {
    /// Blank lines are skipped.
    fn ask(
        &mut self,
        request: Option<String>,
        timeout: Option<Duration>,
        limit: usize,
    ) -> Result<Vec<u8>, Silence> {
        if let (Some(requests), Some(line)) = (&self.requests, request) {
            // If it has stopped reading, then no answer comes, and that is what gets reported.
            let _ = requests.send(line + "\n");
        }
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
                Err(_) => return Err(Silence::Ended(within(GRACE, || self.status()))),
            }
        }
    }

    fn close(&mut self, wait: Duration) -> Option<ExitStatus> {
        self.requests = None;
        within(wait, || {
            // A full pipe would keep it from ending.
            self.output.try_iter().take(OUTPUT_CHUNKS).for_each(drop);
            self.status()
        })
    }

    fn kill(mut self: Box<Self>) {
        self.kill_group();
        within(GRACE, || self.stderr_reader.is_finished().then_some(()));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.close(GRACE);
        self.kill_group();
    }
}

/// Hands each chunk to `take`, until the pipe closes or `take` has had enough.
fn drain(mut pipe: impl Read, mut take: impl FnMut(&[u8]) -> bool) {
    let mut buffer = vec![0; 64 << 10];
    while matches!(pipe.read(&mut buffer), Ok(count @ 1..) if take(&buffer[..count])) {}
}

fn within<T>(wait: Duration, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match poll() {
            None if started.elapsed() < wait => thread::sleep(Duration::from_millis(1)),
            result => return result,
        }
    }
}

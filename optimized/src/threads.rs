//! Sharing tasks between the calling thread and rayon's.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::{Scope, ThreadPool};

/// With several tasks for each, a thread that starts late or runs slowly just takes fewer.
const TASKS_PER_THREAD: usize = 4;

/// About what it costs to sleep and be woken. The caller waits this long for the others awake.
const SPIN: Duration = Duration::from_micros(200);

#[derive(Clone, Copy, Debug)]
pub struct Threads {
    /// At least 1, which is the caller.
    pub count: usize,
    /// With none, it is rayon's current pool.
    pub pool: Option<&'static ThreadPool>,
}

// A pool outlives a panic in its work unharmed.
impl UnwindSafe for Threads {}
impl RefUnwindSafe for Threads {}

impl Threads {
    pub const ONE: Self = Self { count: 1, pool: None };

    pub fn most_tasks(self) -> usize {
        if self.count == 1 { 1 } else { self.count.saturating_mul(TASKS_PER_THREAD) }
    }

    /// Does `work` on every task. Each thread takes the next until none is left.
    pub fn run<T: Send>(self, tasks: impl ExactSizeIterator<Item = T>, work: impl Fn(T) + Sync) {
        let helpers = self.count.min(tasks.len()).saturating_sub(1);
        if helpers == 0 {
            return tasks.for_each(work);
        }
        let (queue, busy) =
            (Mutex::new(tasks.collect::<Vec<_>>().into_iter()), AtomicUsize::new(helpers));
        let take_tasks = || std::iter::from_fn(|| queue.lock().ok()?.next()).for_each(&work);
        self.scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|_| {
                    take_tasks();
                    busy.fetch_sub(1, Ordering::Relaxed);
                });
            }
            take_tasks();
            let finished = Instant::now();
            while busy.load(Ordering::Relaxed) > 0 && finished.elapsed() < SPIN {
                std::thread::yield_now();
            }
        });
    }

    fn scope<'a>(self, work: impl FnOnce(&Scope<'a>)) {
        match self.pool {
            Some(pool) => pool.in_place_scope(work),
            None => rayon::in_place_scope(work),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread::current;

    use super::*;

    #[test]
    fn the_caller_works_beside_threads_of_the_chosen_pool() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).thread_name(|_| "chosen".into());
        let threads = Threads { count: 3, pool: Some(Box::leak(pool.build().unwrap().into())) };
        let (meeting, are_helpers) = (Barrier::new(3), Mutex::new(Vec::new()));
        threads.run(0..3, |_| {
            meeting.wait();
            are_helpers.lock().unwrap().push(current().name() == Some("chosen"));
        });
        let mut are_helpers = are_helpers.into_inner().unwrap();
        are_helpers.sort();
        assert_eq!(are_helpers, [false, true, true]);
    }

    #[test]
    fn one_thread_or_one_task_stays_with_the_caller() {
        let caller = current().id();
        for (count, tasks) in [(1, 50), (4, 1)] {
            Threads { count, pool: None }.run(0..tasks, |_| assert_eq!(current().id(), caller));
        }
    }
}

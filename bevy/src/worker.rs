//! Running jobs on Bevy's I/O pool, one at a time and in order.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bevy_tasks::{IoTaskPool, TaskPool};

type Job<T> = Box<dyn FnOnce() -> T + Send>;

/// A queue of jobs that each give a `T`. Dropping it waits for all of them.
pub(crate) struct Worker<T>(Arc<Shared<T>>);

struct Shared<T> {
    queue: Mutex<Queue<T>>,
    /// Held by the thread that runs jobs.
    turn: Mutex<()>,
}

struct Queue<T> {
    jobs: VecDeque<Job<T>>,
    outcomes: Vec<T>,
    /// Whether a task on the pool will get to a new job. A second one would only block a thread.
    has_task: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Default for Worker<T> {
    fn default() -> Self {
        let queue = Queue { jobs: VecDeque::new(), outcomes: Vec::new(), has_task: false };
        Self(Arc::new(Shared { queue: Mutex::new(queue), turn: Mutex::new(()) }))
    }
}

impl<T: Send + 'static> Worker<T> {
    pub fn push(&self, job: impl FnOnce() -> T + Send + 'static) {
        let had_task = {
            let mut queue = lock(&self.0.queue);
            queue.jobs.push_back(Box::new(job));
            std::mem::replace(&mut queue.has_task, true)
        };
        if !had_task {
            let shared = Arc::clone(&self.0);
            IoTaskPool::get_or_init(TaskPool::new).spawn(async move { shared.run_all() }).detach();
        }
    }
}

impl<T> Worker<T> {
    /// What the jobs have given since the last call, in their order.
    pub fn take_outcomes(&self) -> Vec<T> {
        std::mem::take(&mut lock(&self.0.queue).outcomes)
    }

    /// Returns once every job is done. It runs them itself if the pool has not begun, so a busy pool cannot hang it.
    pub fn finish(&self) {
        self.0.run_all();
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.finish();
    }
}

impl<T> Shared<T> {
    fn run_all(&self) {
        let _turn = lock(&self.turn);
        while let Some(job) = self.next_job() {
            let outcome = job();
            lock(&self.queue).outcomes.push(outcome);
        }
    }

    fn next_job(&self) -> Option<Job<T>> {
        let mut queue = lock(&self.queue);
        let job = queue.jobs.pop_front();
        queue.has_task = job.is_some();
        job
    }
}

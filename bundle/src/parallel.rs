//! Spreading per-file work over the cores.

use std::{num::NonZero, sync::Mutex, thread};

/// Neighbours share a folder, and threads that write to one folder wait for each other.
const CHUNK: usize = 64;
const MAX_THREADS: usize = 8;

/// Maps `items` in order. Each thread has a state of its own, which is returned too.
pub(crate) fn map<T: Sync, S: Default + Send, R: Send>(
    items: &[T],
    work: impl Fn(&mut S, &T) -> R + Sync,
) -> (Vec<R>, Vec<S>) {
    let chunks = Mutex::new(items.chunks(CHUNK).enumerate());
    let next = || chunks.lock().ok()?.next();
    let run = || {
        let mut state = S::default();
        let mut map_chunk = |chunk: &[T]| chunk.iter().map(|item| work(&mut state, item)).collect();
        let done: Vec<(usize, Vec<R>)> =
            std::iter::from_fn(next).map(|(at, chunk)| (at, map_chunk(chunk))).collect();
        (done, state)
    };
    let helpers = match items.len() / CHUNK {
        0 => 0,
        most => {
            most.min(thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS) - 1)
        }
    };
    let (done, states): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(run)).collect();
        let joined = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        [run()].into_iter().chain(joined).unzip()
    });
    let mut done: Vec<_> = done.into_iter().flatten().collect();
    done.sort_by_key(|(at, _)| *at);
    (done.into_iter().flat_map(|(_, results)| results).collect(), states)
}

//! Shares a list of work among threads.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Lowering, analysing and planning recurse as deep as the code nests.
pub const STACK_BYTES: usize = 256 << 20;

/// Starts on the items in order, and gives the results in that order.
pub fn try_map<T: Sync, R: Send, E: Send + From<io::Error>>(
    threads: usize,
    items: &[T],
    each: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let next = AtomicUsize::new(0);
    let work = || -> Result<Vec<(usize, R)>, E> {
        let mut done = Vec::new();
        loop {
            let at = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(at) else { return Ok(done) };
            done.push((at, each(item)?));
        }
    };
    let mut results = std::thread::scope(|scope| {
        let start = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        // Under a cap on memory not every stack may fit. The threads that did start then do all the work.
        let (started, refused): (Vec<_>, Vec<_>) = (0..threads.min(items.len())).map(start).partition(Result::is_ok);
        let mut results = Vec::new();
        for thread in if started.is_empty() { refused } else { started } {
            results.extend(thread?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok::<_, E>(results)
    })?;
    results.sort_by_key(|(at, _)| *at);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

pub fn map<T: Sync, R: Send>(threads: usize, items: &[T], each: impl Fn(&T) -> R + Sync) -> io::Result<Vec<R>> {
    try_map(threads, items, |item| Ok(each(item)))
}

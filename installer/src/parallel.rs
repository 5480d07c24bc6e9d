//! Work on many files, spread over the cores.

use rayon::prelude::*;

use crate::error::Result;

/// Below this, starting threads costs more than it saves.
const WORTH_THREADS: usize = 128;

/// Maps in order, and stops at a failure.
pub fn map<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> Result<R> + Send + Sync,
) -> Result<Vec<R>> {
    if items.len() < WORTH_THREADS {
        items.iter().map(work).collect()
    } else {
        items.par_iter().map(work).collect()
    }
}

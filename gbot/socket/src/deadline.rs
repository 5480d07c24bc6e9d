use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// The longest that a cancellation goes unnoticed.
const SLICE: Duration = Duration::from_millis(250);

/// When to stop waiting: at a time, or once another thread says so.
#[derive(Clone, Debug)]
pub struct Deadline {
    at: Instant,
    cancelled: Arc<AtomicBool>,
}

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self { at: Instant::now() + time, cancelled: Arc::default() }
    }

    pub fn cancelled_by(self, flag: Arc<AtomicBool>) -> Self {
        Self { cancelled: flag, ..self }
    }

    /// This deadline, or `time` from now if that is sooner.
    pub fn at_most(&self, time: Duration) -> Self {
        Self { at: self.at.min(Instant::now() + time), ..self.clone() }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn left(&self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    /// How long to block before asking again, or `None` when the wait is over.
    pub fn slice(&self) -> Option<Duration> {
        Some(self.left().min(SLICE)).filter(|time| !time.is_zero() && !self.is_cancelled())
    }
}

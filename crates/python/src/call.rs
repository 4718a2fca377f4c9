//! Long calls without the interpreter lock, and their errors as exceptions.

use std::{
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::Duration,
};

use barlow::{
    Run,
    learn::{Monitor, Progress},
    model::options::Settings,
};
use barlow_cli::Bar;
use pyo3::{
    exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError},
    prelude::*,
};

/// How often Python may handle Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

pub(crate) trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T> Raise<T> for barlow::Result<T> {
    fn raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            barlow::Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            barlow::Error::Failed(message) => PyRuntimeError::new_err(message),
            other => PyValueError::new_err(other.to_string()),
        })
    }
}

impl<T> Raise<T> for barlow_formats::Result<T> {
    fn raise(self) -> PyResult<T> {
        self.map_err(|error| match &error {
            barlow_formats::Error::System { cause, .. }
                if cause.kind() != std::io::ErrorKind::InvalidInput =>
            {
                std::io::Error::new(cause.kind(), error.to_string()).into()
            }
            _ => PyValueError::new_err(error.to_string()),
        })
    }
}

pub(crate) fn settings(json: &str) -> PyResult<Settings> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

struct Watch {
    cancelled: AtomicBool,
    bar: Option<Bar>,
}

impl Monitor for Watch {
    fn progress(&self, progress: Progress) {
        self.bar.iter().for_each(|bar| bar.progress(progress));
    }

    fn cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

/// The seed, the number of threads, and whether to show progress.
#[derive(FromPyObject)]
pub(crate) struct Control(u64, Option<usize>, bool);

impl Control {
    /// Runs `job` on another thread, while this one listens for signals.
    pub fn run<T: Send>(self, py: Python, job: impl FnOnce(&Run) -> barlow::Result<T> + Send) -> PyResult<T> {
        let Self(seed, threads, verbose) = self;
        let watch = Watch { cancelled: AtomicBool::new(false), bar: verbose.then(Bar::default) };
        let run = Run { seed, threads, monitor: &watch };
        py.detach(|| {
            std::thread::scope(|scope| {
                let (sender, receiver) = mpsc::channel();
                scope.spawn(move || sender.send(job(&run)).ok());
                loop {
                    match receiver.recv_timeout(POLL) {
                        Ok(result) => return result.raise(),
                        Err(mpsc::RecvTimeoutError::Disconnected) => {
                            return Err(PyRuntimeError::new_err("the computation died"));
                        }
                        Err(mpsc::RecvTimeoutError::Timeout) => {
                            Python::attach(|py| py.check_signals())
                                .inspect_err(|_| watch.cancelled.store(true, Ordering::Relaxed))?;
                        }
                    }
                }
            })
        })
    }
}

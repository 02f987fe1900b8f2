//! The passes on edited sources that a re-check has made, so that the next one parses only what differs from one of them.

use std::collections::VecDeque;
use std::sync::Arc;

use miette::Result;

use super::{Overlay, Pass, Pipeline};

/// Enough for the rounds of one trial.
const MOST_KEPT: usize = 4;

pub struct States<'a> {
    pipeline: &'a Pipeline<'a>,
    first: Arc<Pass>,
    /// Each with the files in which it differs from the first.
    recent: VecDeque<(Overlay, Arc<Pass>)>,
}

impl<'a> States<'a> {
    pub fn new(pipeline: &'a Pipeline<'a>, first: &Arc<Pass>) -> Self {
        States { pipeline, first: first.clone(), recent: VecDeque::new() }
    }

    /// The pass on the first sources with these files replaced.
    pub fn with(&mut self, wanted: &Overlay) -> Result<Arc<Pass>> {
        let (mut nearest, mut missing) = (&self.first, wanted.clone());
        for (own, pass) in &self.recent {
            let difference = self.difference(own, wanted);
            if difference.len() < missing.len() {
                (nearest, missing) = (pass, difference);
            }
        }
        if missing.is_empty() {
            return Ok(nearest.clone());
        }
        let pass = self.pipeline.rerun(nearest, missing)?;
        self.recent.push_front((wanted.clone(), pass.clone()));
        self.recent.truncate(MOST_KEPT);
        Ok(pass)
    }

    /// The files that turn one state into another.
    fn difference(&self, from: &Overlay, to: &Overlay) -> Overlay {
        let mut files = to.clone();
        files.retain(|file, bytes| from.get(file) != Some(bytes));
        for &file in from.keys().filter(|file| !to.contains_key(file)) {
            files.extend(self.first.sources().get(file).map(|original| (file, original.bytes.clone())));
        }
        files
    }
}

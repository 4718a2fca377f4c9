//! The causes that rows keep from one visit to the next.

use barlow_kernels::binary::{Padded, pack, unpack};

use crate::belief::stack::{Course, Layers, Step};

/// The most words that they may take (1 GB).
const MOST_KEPT: usize = 1 << 28;

/// Each row's causes at its last visit, as bits.
pub(in crate::belief) struct Kept {
    /// Where each layer's words begin among a row's, and where the last ends.
    starts: Vec<usize>,
    words: Vec<u32>,
    is_known: Vec<bool>,
}

impl Kept {
    /// It stays empty unless it is `wanted` and fits.
    pub fn new(layers: &Layers, course: &Course, wanted: bool) -> Self {
        let mut starts = vec![0];
        layers.sizes()[1..].iter().for_each(|size| starts.push(starts[starts.len() - 1] + size.div_ceil(32)));
        let (length, rows) = (starts[starts.len() - 1], course.job.indices.len());
        let rows = if wanted && course.passes > 1 && rows * length <= MOST_KEPT { rows } else { 0 };
        Self { words: vec![0; rows * length], is_known: vec![false; rows], starts }
    }

    fn length(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn knows(&self, place: usize) -> bool {
        self.is_known.get(place) == Some(&true)
    }

    /// Writes one hidden layer of a known row to a row of `states`.
    pub fn recall(&self, place: usize, hidden: usize, states: &mut Padded, row: usize) {
        unpack(
            &self.words[place * self.length()..][self.starts[hidden]..self.starts[hidden + 1]],
            states,
            row,
        );
    }

    /// The words of some rows of `causes`, one row after another.
    pub fn packed(&self, causes: &[Padded], rows: impl ExactSizeIterator<Item = usize>) -> Vec<u32> {
        let mut words = vec![0; if self.words.is_empty() { 0 } else { rows.len() * self.length() }];
        for (words, row) in words.chunks_exact_mut(self.length()).zip(rows) {
            causes.iter().zip(&self.starts).for_each(|(layer, &start)| pack(layer, row, &mut words[start..]));
        }
        words
    }

    /// Keeps the words of a step's rows, block by block.
    pub fn keep<'a>(&mut self, step: &Step, blocks: impl Iterator<Item = &'a Vec<u32>>) {
        let length = self.length();
        for (words, &place) in blocks.flat_map(|words| words.chunks_exact(length)).zip(step.places) {
            self.words[place * length..][..length].copy_from_slice(words);
            self.is_known[place] = true;
        }
    }
}

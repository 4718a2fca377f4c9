//! Wake-sleep, and the three learners that weigh several guesses.
//!
//! With normalised weights `w_k` and `L = ln mean of p(x, h_k) / q(h_k | x)`, the generative weights follow
//! `sum of w_k ln p(x, h_k)`, and the recognition weights follow `sum of c_k ln q(h_k | x)`, where
//!
//! ```text
//! reweighted, joint:  c_k = w_k            vimco:  c_k = L - L_without_k - w_k
//! ```
//!
//! `L_without_k` has the geometric mean of the other guesses' weights in place of guess `k`'s.

use barlow_kernels::{
    Streams,
    binary::{Padded, Sparse, Stale, logistic},
};

use super::{
    Learning, Options,
    recognition::{Particles, Recognition},
};
use crate::{
    Result,
    belief::{
        logistic::{Generative, Kept, Lesson, States, Student},
        stack::{Block, Course, Layers, Pupil, Step},
    },
    learn::anneal::log_sum,
};

/// About this many guesses are worked on together.
const BLOCK_GUESSES: usize = 128;

/// A guess that weighs less is learned from only by chance.
const LEAST_PICK: f32 = 0.15;

/// The share of the course after which rows keep their guesses. Sooner, those hold the net to its first mistakes.
const KEEPING: f32 = 0.6;

pub(super) struct Learner {
    learning: Learning,
    count: usize,
    net: Generative,
    recognition: Recognition,
    /// Of the generative links, and then of the recognition ones.
    students: Vec<Student>,
    kept: Kept,
}

/// What one block has to teach.
struct Visit {
    /// For each student.
    lessons: Vec<Lesson>,
    bounds: Vec<f32>,
    kept: Vec<u32>,
}

/// The guesses that are learned from, and by how much.
#[derive(Default)]
struct Picks {
    guesses: Vec<usize>,
    weights: Vec<f32>,
}

impl Picks {
    /// Most guesses count for almost nothing. Of those, a few are picked to stand for the rest, without bias.
    fn add(&mut self, first: usize, weights: &[f32], mut reached: f32) {
        for (guess, &weight) in weights.iter().enumerate() {
            reached += (weight.abs() / LEAST_PICK).min(1.0);
            if reached >= 1.0 {
                reached -= 1.0;
                self.guesses.push(first + guess);
                self.weights.push(weight.abs().max(LEAST_PICK).copysign(weight));
            }
        }
    }

    /// From a matrix whose rows each serve `group` guesses.
    fn of(&self, matrix: &Padded, group: usize) -> Padded {
        matrix.select(self.guesses.iter().map(|guess| guess / group))
    }
}

fn log_mean(log_weights: &[f32]) -> f32 {
    (log_sum(log_weights.iter().map(|&x| x.into())) - (log_weights.len() as f64).ln()) as f32
}

fn vimco_signals(log_weights: &[f32], weights: &[f32]) -> Vec<f32> {
    let (total, whole) = (
        log_weights.iter().map(|&x| f64::from(x)).sum::<f64>(),
        log_sum(log_weights.iter().map(|&x| x.into())),
    );
    let signal = |(guess, (&own, &weight)): (usize, (&f32, &f32))| {
        let stand_in = (total - f64::from(own)) / (log_weights.len() - 1) as f64;
        // Taking a large weight from the sum would leave mostly rounding.
        let without = if weight < 0.5 {
            whole + (f64::from(1.0 - weight) + (stand_in - whole).exp()).ln()
        } else {
            log_sum(
                log_weights
                    .iter()
                    .enumerate()
                    .map(|(other, &x)| if other == guess { stand_in } else { x.into() }),
            )
        };
        (whole - without) as f32 - weight
    };
    log_weights.iter().zip(weights).enumerate().map(signal).collect()
}

impl Learner {
    pub fn new(options: &Options, layers: &Layers, course: &Course) -> Result<Self> {
        let (learning, net, recognition) =
            (options.learning(), Generative::new(layers), Recognition::new(layers)?);
        let mut students = Student::of_generative(&net, layers)?;
        for (level, link) in recognition.links.iter().enumerate() {
            students.push(Student::new(
                format!("recognition.{level}"),
                link,
                level > 0 || net.variances.is_none(),
                layers,
            )?);
        }
        let count = if learning == Learning::WakeSleep { 1 } else { options.n_particles };
        Ok(Self {
            learning,
            count,
            net,
            recognition,
            students,
            kept: Kept::new(layers, course, learning == Learning::Joint),
        })
    }

    /// Recognition sees a missing value as its column's mean.
    fn filled(&self, rows: &Padded) -> Padded {
        let (mut filled, means) = (rows.clone(), self.students[self.net.links.len()].input_means());
        for row in 0..rows.rows() {
            filled
                .row_mut(row)
                .iter_mut()
                .zip(means)
                .for_each(|(x, &mean)| *x = if x.is_nan() { mean } else { *x });
        }
        filled
    }

    fn sleep(&self, streams: &mut [Streams]) -> Vec<Lesson> {
        let ((states, lists), ones) = (self.net.dream(streams.len(), streams), vec![1.0; streams.len()]);
        let lessons =
            self.recognition.links.iter().zip(lists).zip(&states[1..]).map(|((link, below), states)| {
                let log_odds = link.drive(&below);
                Lesson::binary(below.common, states, log_odds, &ones)
            });
        lessons.collect()
    }

    /// What the recognition weights learn from their own guesses.
    fn review(&self, seen: Sparse, mut particles: Particles, picks: &Picks) -> Vec<Lesson> {
        // A row's guesses share the lowest layer's inputs, so their errors are added up first.
        let (mut chances, rows) = (std::mem::take(&mut particles.upward[0]), seen.rows());
        logistic(&mut chances);
        let mut errors = Padded::zeros(rows, chances.columns());
        for (&guess, weight) in picks.guesses.iter().zip(&picks.weights) {
            let terms = particles.states[0].row(guess).iter().zip(chances.row(guess / self.count));
            errors
                .row_mut(guess / self.count)
                .iter_mut()
                .zip(terms)
                .for_each(|(sum, (state, chance))| *sum += weight * (state - chance));
        }
        let upper = particles.states.windows(2).zip(&particles.upward[1..]).map(|(pair, log_odds)| {
            Lesson::binary(
                Sparse::of(&picks.of(&pair[0], 1)),
                &picks.of(&pair[1], 1),
                picks.of(log_odds, 1),
                &picks.weights,
            )
        });
        [Lesson { inputs: seen, errors, weights: vec![1.0; rows] }].into_iter().chain(upper).collect()
    }

    fn visit(&self, Block { range, rows, mut streams }: Block, step: &Step) -> Visit {
        let (count, places) = (self.count, &step.places[range]);
        let filled = rows.has_gaps().then(|| self.filled(&rows));
        let is_kept = |place: usize| step.progress >= KEEPING && self.kept.knows(place);
        let seen = States::new(filled.as_ref().unwrap_or(&rows), 1);
        let particles = self.recognition.propose(&self.net, &seen, count, &mut streams, |hidden, states| {
            for (row, &place) in places.iter().enumerate().filter(|(_, place)| is_kept(**place)) {
                self.kept.recall(place, hidden, states, row * count);
            }
        });
        if self.learning == Learning::WakeSleep {
            let bounds = if step.is_measured { particles.log_weights(&self.net, &rows) } else { Vec::new() };
            let mut lessons =
                self.net.lessons(&rows, &particles.states, particles.downward, &vec![1.0; rows.rows()]);
            lessons.extend(self.sleep(&mut streams));
            return Visit { lessons, bounds, kept: Vec::new() };
        }

        let (mut picks, mut reviewed, mut bounds, mut chosen) =
            (Picks::default(), Picks::default(), Vec::new(), Vec::new());
        for (row, log_weights) in particles.log_weights(&self.net, &rows).chunks_exact(count).enumerate() {
            bounds.push(log_mean(&log_weights[usize::from(is_kept(places[row]))..]));

            let log_total = log_mean(log_weights) + (count as f32).ln();
            let weights: Vec<f32> = log_weights.iter().map(|x| (x - log_total).max(-50.0).exp()).collect();
            let mut uniforms = streams[row].uniforms(3);
            let [first, second, mut left] = [(); 3].map(|()| uniforms.next().unwrap_or_default());
            picks.add(row * count, &weights, first);
            match self.learning {
                Learning::Vimco => reviewed.add(row * count, &vimco_signals(log_weights, &weights), second),
                _ => reviewed.add(row * count, &weights, first),
            }
            let is_reached = |weight: &f32| {
                left -= weight;
                left <= 0.0
            };
            chosen.push(row * count + weights.iter().position(is_reached).unwrap_or(0));
        }
        let picked = |layers: &[Padded]| layers.iter().map(|layer| picks.of(layer, 1)).collect::<Vec<_>>();
        let mut lessons = self.net.lessons(
            &picks.of(&rows, count),
            &picked(&particles.states),
            picked(&particles.downward),
            &picks.weights,
        );
        let kept = self.kept.packed(&particles.states, chosen.into_iter());
        lessons.extend(self.review(seen.common, particles, &reviewed));
        Visit { lessons, bounds, kept }
    }
}

impl Pupil for Learner {
    fn step(&mut self, step: &Step) -> Result<Vec<f32>> {
        let visits = step.blocks((BLOCK_GUESSES / self.count).max(1), |block| Ok(self.visit(block, step)))?;
        self.kept.keep(step, visits.iter().map(|visit| &visit.kept));
        let (depth, has_gaussians) = (self.net.depth(), self.net.variances.is_some());
        let links = self.net.teachable().chain(self.recognition.links.iter_mut().map(|link| (link, None)));
        step.share(links.zip(&mut self.students).enumerate(), |(index, ((link, variances), student))| {
            let lessons: Vec<_> = visits.iter().map(|visit| &visit.lessons[index]).collect();
            student.teach(link, variances, &lessons, step);
            if step.is_measured && !(has_gaussians && [0, depth + 1].contains(&index)) {
                link.weights.gauge();
            }
            step.share(link.weights.coarsen(step.threads()), Stale::refresh);
        });
        Ok(visits.into_iter().flat_map(|visit| visit.bounds).collect())
    }

    fn write(&self, layers: &mut Layers) {
        self.net.write(layers);
        self.recognition.write(layers);
        self.students.iter().for_each(|student| student.write(layers));
    }
}

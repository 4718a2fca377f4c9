//! The two phases of learning: with the data clamped, and running free.

use barlow_kernels::binary::{Padded, log_chance};
use ndarray::Ix2;

use super::{
    Learning, Options,
    chains::Chains,
    exact::Enumeration,
    machine::{Energy, Machine},
    rule::{Phase, update},
};
use crate::{
    Error, Result,
    belief::stack::{Block, Course, Layers, MEMORY, Pupil, Step, gaussian_log_density},
    learn::anneal::{Path, cool},
};

/// What a step may spend on exact draws: unasked, and at most.
const QUICK: f64 = (1 << 13) as f64;
const LARGEST: f64 = (1 << 24) as f64;

/// Sweeps with the data clamped, where one pass does not give the posterior.
const CLAMPED_SWEEPS: usize = 6;

pub(super) struct Learner {
    machine: Machine,
    learning: Learning,
    sweeps: usize,
    /// The persistent chains.
    free: Vec<Padded>,
}

struct Visit {
    clamped: Phase,
    /// With the chains' last states.
    free: Option<(Phase, Vec<Padded>)>,
    scores: Vec<f32>,
}

impl Learner {
    pub fn new(options: &Options, layers: &Layers, course: &Course) -> Result<Self> {
        let energy = Energy::new(layers, options.joined())?;
        let (machine, cost) = (Machine::new(&energy, layers)?, Enumeration::new(&energy, None).cost());
        let learning =
            options.learning.unwrap_or(if cost <= QUICK { Learning::Exact } else { Learning::Persistent });
        if learning == Learning::Exact && cost > LARGEST {
            return Err(Error::option("learning", "cannot be exact for a machine with so many states"));
        }
        let mut free = Chains::fresh(&machine, None, course.batch_size, course.job.run.key("chains")).states;
        for (level, states) in free.iter_mut().enumerate() {
            if let Ok(kept) = layers.extras.any::<Ix2>(&format!("{MEMORY}chains.{level}"))
                && kept.ncols() == states.columns()
                && !kept.is_empty()
            {
                *states =
                    Padded::of(kept.view()).select((0..course.batch_size).map(|chain| chain % kept.nrows()));
            }
        }
        let sweeps = options.sweeps.unwrap_or(if learning == Learning::TwoPhase { 40 } else { 5 });
        Ok(Self { machine, learning, sweeps, free })
    }

    /// Anneals for half of so many sweeps, and goes on at equilibrium.
    fn settle(chains: &mut Chains, sweeps: usize, step: &Step) -> Result<()> {
        cool(chains, sweeps / 2, step.run())?;
        Self::run(chains, sweeps - sweeps / 2, step)
    }

    fn run(chains: &mut Chains, sweeps: usize, step: &Step) -> Result<()> {
        (0..sweeps).try_for_each(|_| {
            chains.sweep(1.0);
            step.run().proceed()
        })
    }

    fn visit(&self, Block { range, rows, streams }: Block, has_gaps: bool, step: &Step) -> Result<Visit> {
        let (machine, count) = (&self.machine, range.len());
        let measured = step.is_measured.then(|| rows.clone());
        let mut chains;
        if machine.is_restricted() && !has_gaps {
            chains =
                Chains::new(machine, vec![rows, Padded::zeros(count, machine.biases[1].columns())], streams);
        } else {
            chains = Chains::drawn(machine, Some((rows, has_gaps)), count, streams);
            Self::settle(
                &mut chains,
                if self.learning == Learning::TwoPhase { self.sweeps } else { CLAMPED_SWEEPS },
                step,
            )?;
        }
        let (clamped, mut scores) = (Phase::of(&mut chains, machine), Vec::new());
        if let Some(rows) = measured {
            chains.redraw(1, 1.0);
            scores = match chains.moments(0, 1.0) {
                (means, variances) if machine.is_gaussian(0) => {
                    gaussian_log_density(&means, &variances, &rows)
                }
                _ => log_chance(chains.input(0), &rows),
            };
        }
        match self.learning {
            Learning::Exact => return Ok(Visit { clamped, free: None, scores }),
            Learning::TwoPhase => {
                chains = Chains::drawn(machine, None, count, chains.streams);
                Self::settle(&mut chains, self.sweeps, step)?;
            }
            Learning::Contrastive => {
                chains.release();
                Self::run(&mut chains, self.sweeps, step)?;
            }
            Learning::Persistent => {
                chains = Chains::new(
                    machine,
                    self.free.iter().map(|states| states.select(range.clone())).collect(),
                    chains.streams,
                );
                Self::run(&mut chains, self.sweeps, step)?;
            }
        }
        Ok(Visit { clamped, free: Some((Phase::of(&mut chains, machine), chains.states)), scores })
    }
}

impl Pupil for Learner {
    fn step(&mut self, step: &Step) -> Result<Vec<f32>> {
        // All blocks take the same path, so that a row's draws do not depend on its company.
        let blocks = step.blocks(100, Ok)?;
        let has_gaps = blocks.iter().any(|block| block.rows.has_gaps());
        let visits = step
            .share(blocks, |block| self.visit(block, has_gaps, step))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let exact = (self.learning == Learning::Exact)
            .then(|| Enumeration::new(&self.machine.energy(), None).lottery())
            .transpose()?;
        let exact = exact.map(|lottery| {
            Phase::of(&mut lottery.draw(&self.machine, step.len(), step.key.named("free")), &self.machine)
        });
        let clamped: Vec<_> = visits.iter().map(|visit| &visit.clamped).collect();
        let free: Vec<_> =
            visits.iter().filter_map(|visit| visit.free.as_ref().map(|free| &free.0)).chain(&exact).collect();
        update(&mut self.machine, [&clamped, &free], step);
        for (level, kept) in
            self.free.iter_mut().enumerate().filter(|_| self.learning == Learning::Persistent)
        {
            let mut rest = kept.flat_mut();
            for states in
                visits.iter().filter_map(|visit| visit.free.as_ref().map(|free| free.1[level].flat()))
            {
                rest.split_off_mut(..states.len()).expect("a chain for each row").copy_from_slice(states);
            }
        }
        Ok(visits.into_iter().flat_map(|visit| visit.scores).collect())
    }

    fn write(&self, layers: &mut Layers) {
        self.machine.energy().write(layers);
        self.machine
            .means
            .iter()
            .enumerate()
            .for_each(|(level, means)| layers.remember(&format!("means.{level}"), means));
        for (level, states) in self.free.iter().enumerate().filter(|_| self.learning == Learning::Persistent)
        {
            layers.extras.put(format!("{MEMORY}chains.{level}"), states.wide());
        }
    }
}

//! Learning from Gibbs samples of each row's causes.

use super::{
    Generative, Kept, Learning, Options, States, Student,
    gibbs::{Chains, Table},
};
use crate::{
    Result,
    belief::stack::{Block, Course, Layers, Pupil, Step},
    learn::anneal::{Path, cool},
};

pub(super) struct GibbsLearner {
    net: Generative,
    students: Vec<Student>,
    kept: Kept,
    sweeps: usize,
}

impl GibbsLearner {
    pub fn new(options: &Options, layers: &Layers, course: &Course) -> Result<Self> {
        let (net, kept) =
            (Generative::new(layers), Kept::new(layers, course, options.learning == Learning::Persistent));
        let sweeps = options.sweeps.unwrap_or(if kept.is_empty() { 12 } else { 2 });
        Ok(Self { students: Student::of_generative(&net, layers)?, net, kept, sweeps })
    }
}

impl Pupil for GibbsLearner {
    fn step(&mut self, step: &Step) -> Result<Vec<f32>> {
        let (net, kept) = (&self.net, &self.kept);
        let tables = step.share(0..net.depth(), |level| Table::new(net, level));
        let visits = step.blocks(16, |Block { range, rows, mut streams }| {
            let mut states = net.imagine(rows.rows(), &mut streams).0;
            for (row, &place) in
                step.places[range].iter().enumerate().filter(|(_, place)| kept.knows(**place))
            {
                states
                    .iter_mut()
                    .enumerate()
                    .for_each(|(hidden, states)| kept.recall(place, hidden, states, row));
            }
            let mut chains = Chains::new(net, &tables, rows.clone(), states, streams);
            let cooling = if kept.is_empty() { self.sweeps / 2 } else { 0 };
            cool(&mut chains, cooling, step.run())?;
            (cooling..self.sweeps).for_each(|_| chains.sweep(1.0));
            let causes = &chains.states;
            let drives = net
                .links
                .iter()
                .zip(causes)
                .map(|(link, parents)| link.drive(&States::new(parents, 1)))
                .collect();
            Ok((
                net.lessons(&rows, causes, drives, &vec![1.0; rows.rows()]),
                chains.log_likelihood(),
                kept.packed(causes, 0..rows.rows()),
            ))
        })?;
        self.kept.keep(step, visits.iter().map(|visit| &visit.2));
        step.share(
            self.net.teachable().zip(&mut self.students).enumerate(),
            |(level, ((link, variances), student))| {
                student.teach(
                    link,
                    variances,
                    &visits.iter().map(|visit| &visit.0[level]).collect::<Vec<_>>(),
                    step,
                );
            },
        );
        Ok(visits.into_iter().flat_map(|visit| visit.1).collect())
    }

    fn write(&self, layers: &mut Layers) {
        self.net.write(layers);
        self.students.iter().for_each(|student| student.write(layers));
    }
}

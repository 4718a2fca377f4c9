//! What Boltzmann machines, logistic nets and Helmholtz machines share: a stack of layers that learns
//! in small steps, and answers by sampling.

mod course;
mod engine;
mod layers;
mod options;
mod reader;
mod steps;
mod units;

use std::sync::Arc;

use barlow_kernels::{Key, Real, binary::Padded, linalg::product};
pub(super) use course::{Block, Course, Pupil, Step};
pub(super) use engine::{
    Chains, Draws, Dreams, Engine, ROW_STEPS, Scores, SomeRows, annealed_row, each_row, no_recognition,
    row_key, too_many_states,
};
pub(super) use layers::{Layers, MEMORY, widened};
use ndarray::{Array2, ArrayView2, Axis, concatenate};
pub use options::{Training, Visible};
use rand::Rng;
pub(super) use steps::{ERROR_FLOOR, Side, average, correlate, decay};
pub(super) use units::{LEAST_NOISE, chance, gaussian_log_density, jitter, log_odds, softplus};

use crate::{
    Error, Result,
    learn::{Climb, Job},
    model::{Arrays, Family, Latent, Learned, Reader, Request, options::Declared},
    prepare::{Preparation, Preprocessing, Scaling},
};

/// A fitted stack.
#[derive(Clone)]
pub(crate) struct Stack {
    layers: Layers,
    engine: Arc<dyn Engine>,
}

/// The options of one kind of stack.
pub(crate) trait Design: Declared + Clone + Send + Sync {
    const NAME: &'static str;
    const CLASS: &'static str;
    const SUMMARY: &'static str;
    /// How the names of its extra parameters begin.
    const EXTRAS: &'static [&'static str];

    fn hidden(&self) -> &[usize];

    fn training(&self) -> &Training;

    fn visible(&self) -> Visible {
        self.training().visible.unwrap_or(Visible::Binary)
    }

    /// What the history measures.
    fn objective(&self) -> &'static str;

    /// The size of the first scaled steps.
    fn usual_rate(&self) -> f64;

    /// The same options for a stack of this form.
    fn shaped(&self, hidden: Vec<usize>, training: Training, extras: &Arrays) -> Self;

    /// Adds what is particular to this kind to random first `layers`. `means` are the data's.
    fn begin(&self, layers: &mut Layers, means: &[f32], course: &Course) -> Result<()>;

    fn pupil(&self, layers: &Layers, course: &Course) -> Result<Box<dyn Pupil>>;

    fn engine(&self, layers: &Layers) -> Result<Arc<dyn Engine>>;

    /// Weights beside those between the layers that the likelihood depends on.
    fn extra_parameters(&self, _layers: &Layers) -> usize {
        0
    }
}

fn stack<D: Design>(design: &D, layers: Layers) -> Result<Stack> {
    layers.check_range()?;
    Ok(Stack { engine: design.engine(&layers)?, layers })
}

fn learned<D: Design>(design: &D, course: &Course, old: Option<&Layers>) -> Result<Learned<Stack>> {
    let mut layers = match old {
        Some(layers) => layers.clone(),
        None => {
            let (mut layers, means) = course.first_layers(design.hidden(), design.visible())?;
            design.begin(&mut layers, &means, course)?;
            layers
        }
    };
    let Climb { history, stop, .. } = course.follow(&mut *design.pupil(&layers, course)?, &mut layers)?;
    Ok(Climb { parameters: stack(design, layers)?, history, stop }.into())
}

fn adopted<D: Design>(design: &D, given: &Arrays) -> Result<(D, Preparation, Stack)> {
    let (preparation, layers) = Layers::adopt(given, design.training().binarize)?;
    if let Some(name) =
        layers.extras.0.keys().find(|name| !D::EXTRAS.iter().any(|start| name.starts_with(start)))
    {
        return Err(Error::Model(format!("{name} cannot be given to this model")));
    }
    let visible = Some(if layers.variances.is_some() { Visible::Gaussian } else { Visible::Binary });
    let design = design.shaped(
        layers.sizes().split_off(1),
        Training { visible, ..design.training().clone() },
        &layers.extras,
    );
    design.check()?;
    Ok((design.clone(), preparation, stack(&design, layers)?))
}

fn loaded(design: &impl Design, arrays: &Arrays, preparation: &Preparation) -> Result<Stack> {
    let (layers, layout, is_binary) =
        (Layers::load(arrays)?, preparation.layout(), design.visible() == Visible::Binary);
    let is_consistent = layers.sizes() == [&[layout.modelled], design.hidden()].concat()
        && layers.variances.is_none() == is_binary
        && layout.binary.map(|binary| binary.threshold) == is_binary.then_some(design.training().binarize)
        && (!is_binary || layout.modelled == layout.columns);
    if !is_consistent {
        return Err(Error::Model("the arrays contradict the options".into()));
    }
    stack(design, layers)
}

// The maps have the one blanket implementation that a trait can have.
macro_rules! families {
    ($($design:ty),*) => {$(
        impl Family for $design {
            type Parameters = Stack;
            const NAME: &'static str = <Self as Design>::NAME;
            const CLASS: &'static str = <Self as Design>::CLASS;
            const SUMMARY: &'static str = <Self as Design>::SUMMARY;

            fn objective(&self, _: &Stack) -> &'static str {
                Design::objective(self)
            }

            fn preprocessing(&self) -> Preprocessing {
                self.training.preprocessing.clone()
            }

            fn scaling(&self) -> Scaling {
                if self.visible() == Visible::Binary { Scaling::Binary(self.training.binarize) } else { Scaling::Each }
            }

            fn learn<T: Real>(&self, job: &Job, _: &Arrays, _: bool) -> Result<Learned<Stack>> {
                learned(self, &Course::whole(job, &self.training, self.usual_rate()), None)
            }

            fn learn_batch(&self, job: &Job, old: Option<&Stack>, seen: f64) -> Result<Learned<Stack>> {
                learned(self, &Course::part(job, &self.training, self.usual_rate(), seen), old.map(|old| &old.layers))
            }

            fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Stack)> {
                adopted(self, given)
            }

            fn publish(&self, stack: &Stack, preparation: &Preparation) -> Arrays {
                stack.layers.publish(preparation)
            }

            fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Stack> {
                loaded(self, arrays, preparation)
            }

            fn free_parameters(&self, stack: &Stack) -> usize {
                stack.layers.free_parameters() + self.extra_parameters(&stack.layers)
            }
        }
    )*};
}
families!(super::boltzmann::Options, super::logistic::Options, super::helmholtz::Options);

impl Latent for Stack {
    fn units(&self) -> usize {
        self.layers.sizes()[1..].iter().sum()
    }

    fn code_len(&self) -> usize {
        self.layers.biases[1].len()
    }

    fn upper_weights(&self) -> Vec<Array2<f64>> {
        self.layers.weights[1..].to_vec()
    }

    fn is_additive(&self) -> bool {
        self.layers.variances.is_some()
    }

    fn is_sampled(&self) -> bool {
        true
    }

    fn save(&self, arrays: &mut Arrays) {
        self.layers.save(arrays);
    }

    fn components(&self, preparation: &Preparation) -> Array2<f64> {
        preparation.raw_directions(self.layers.weights[0].view())
    }

    fn decode(&self, codes: ArrayView2<f64>, _: &Preparation) -> Array2<f64> {
        let sums = product(codes, self.layers.weights[0].view()) + &self.layers.biases[0];
        if self.is_additive() { sums } else { sums.mapv_into(chance) }
    }

    fn generator(&self, _: &Preparation) -> Result<impl Fn(usize, &mut dyn Rng) -> [Array2<f64>; 2] + Sync> {
        let dreams = self.engine.dreams(&self.layers)?;
        Ok(move |count, rng: &mut dyn Rng| {
            let layers: Vec<_> = dreams(count, Key::new(rng.next_u64())).iter().map(Padded::wide).collect();
            let causes: Vec<_> = layers[1..].iter().map(|layer| layer.view()).collect();
            [layers[0].clone(), concatenate(Axis(1), &causes).expect("equally many rows")]
        })
    }

    fn reader<'a, T: Real>(
        &'a self,
        preparation: &'a Preparation,
        request: &'a Request,
    ) -> Result<impl Reader<T> + 'a> {
        reader::Sampler::new(self, preparation, request)
    }
}

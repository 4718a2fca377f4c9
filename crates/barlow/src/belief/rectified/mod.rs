//! The rectified Gaussian belief net of Hinton and Ghahramani (1997).
//!
//! Every unit has a Gaussian state `y`, and sends `f(y)` to the layer below. Layer 0 is the data.
//!
//! ```text
//! y_l  ~  N(bias_l + f(y_l+1) G_l,  S_l)                       (17)
//! ```
//!
//! Given its neighbours, a layer hears the one below only through two sets of weights (section 7.3),
//!
//! ```text
//! r = G S^-1 (y_below - bias_below)        bottom-up drive
//! M = G S^-1 G'                            lateral weights
//!
//! p(y_j | rest)  ~  N(y_j; m_j, s_j^2) exp(b f(y_j) - M_jj f(y_j)^2 / 2)
//!            b   =  r_j - sum over k != j of M_jk f(y_k)
//! ```
//!
//! which is piecewise Gaussian for every kind of [`Unit`], so Gibbs sampling is exact.
//!
//! | Symbol | Meaning |
//! |---|---|
//! | `G_l` | `weights.l`, with a row for each unit of layer `l + 1` |
//! | `S_l` | a diagonal matrix of `variances.l` |
//! | `m_j`, `s_j^2` | unit `j`'s top-down expectation and variance |

mod chains;
mod delta;
mod em;
mod fit;
mod gaps;
mod guess;
mod infer;
mod moments;
mod net;
mod options;
mod query;
mod sampler;
mod score;
mod sheet;
mod teacher;
#[cfg(test)]
mod tests;
mod units;
mod visit;
mod wires;

use ndarray::{Array2, ArrayView2};
pub use options::{Connections, Inference, Learning, Options};
pub use units::Unit;

use crate::{
    Data, Error, Result, Run,
    learn::Outcome,
    model::{Arrays, Fit, Header, Impute, Infer, Model, Sample, Saved, ScoreSamples, options::Declared},
    prepare::Preparation,
};

/// A fitted net, made by [`Fit::fit`] or [`Fit::with_parameters`] on [`Options`].
#[derive(Clone, Debug)]
pub struct RectifiedGaussianNet {
    options: Options,
    preparation: Preparation,
    net: net::Net,
    /// Where connections are learned.
    wiring: Option<wires::Wiring>,
    /// Where the net has seen data.
    guesses: Option<teacher::Guesses>,
    outcome: Option<Outcome>,
}

impl RectifiedGaussianNet {
    /// The options, with the automatic ones resolved.
    pub fn options(&self) -> &Options {
        &self.options
    }
}

impl Model for RectifiedGaussianNet {
    fn header(&self) -> Header {
        let preprocessing = self.preparation.layout().clone();
        Header {
            model: Options::NAME.into(),
            options: self.options.settings(),
            preprocessing,
            fit: self.outcome.clone(),
        }
    }

    fn save(&self) -> Saved {
        let mut arrays = self.net.arrays();
        self.preparation.save(&mut arrays);
        self.wiring.iter().for_each(|wiring| wiring.save(&mut arrays));
        if let Some(guesses) = &self.guesses {
            guesses.from_data.save("guess", &mut arrays);
            guesses.from_previous.iter().for_each(|guess| guess.save("prediction", &mut arrays));
        }
        arrays.put("components", self.components());
        Saved { header: self.header(), arrays }
    }

    fn preparation(&self) -> &Preparation {
        &self.preparation
    }

    fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    fn parameters(&self) -> Arrays {
        let (mut arrays, data) = (self.net.arrays(), &self.net.layers[0]);
        arrays.put("weights.0", self.components());
        arrays.put("biases.0", self.preparation.raw_origin(data.bias.view()));
        arrays.put("variances.0", self.preparation.raw_variances(data.variance.view()));
        if let Some(wiring) = &self.wiring {
            wiring.save(&mut arrays);
            arrays.put("recognition_weights.0", self.preparation.raw_filters(wiring.0[0].recognition.view()));
        }
        arrays
    }

    fn components(&self) -> Array2<f64> {
        self.preparation.raw_directions(self.net.layers[0].weights.view())
    }

    fn upper_weights(&self) -> Vec<Array2<f64>> {
        self.net.upper_weights()
    }

    fn transform(&self, data: &Data, run: &Run) -> Result<Array2<f64>> {
        self.lowest_means(data, run)
    }

    fn inverse_transform(&self, codes: ArrayView2<f64>) -> Result<Array2<f64>> {
        let units = self.options.hidden[0];
        if codes.ncols() != units {
            return Err(Error::Data(format!(
                "the codes have {} columns, but the lowest hidden layer has {units} units",
                codes.ncols()
            )));
        }
        Ok(self.preparation.restore(self.predict(codes).view()))
    }

    fn partial_fit(&mut self, data: &Data, run: &Run) -> Result<()> {
        self.learn_batch(data, run)
    }

    fn as_infer(&self) -> Result<&dyn Infer> {
        Ok(self)
    }

    fn as_sample(&self) -> Result<&dyn Sample> {
        Ok(self)
    }

    fn as_score(&self) -> Result<&dyn ScoreSamples> {
        Ok(self)
    }

    fn as_impute(&self) -> Result<&dyn Impute> {
        Ok(self)
    }
}

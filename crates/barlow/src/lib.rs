//! Barlow learns the hidden causes of data with generative models.
//!
//! A model's options are a plain struct. Fitting them to [`Data`] gives a separate, fitted type.
//! Rows are observations, NaN means missing, and hidden layers are listed from the data upwards.
//!
//! ```
//! use barlow::{Data, InferOptions, Run, datasets::Bars, prelude::*, rectified};
//!
//! let (images, _orientation) = Bars::default().generate(1000, 0)?;
//! let data = Data::rows(images.view())?;
//! let run = Run::seeded(0);
//!
//! let net = rectified::Options { hidden: vec![24, 1], ..Default::default() }.fit(&data, &run)?;
//! assert_eq!(net.components().dim(), (24, 36));
//!
//! let posterior = net.infer(&data, &InferOptions::default(), &run)?;
//! assert_eq!(posterior.layers[0].mean.dim(), (1000, 24));
//! # Ok::<(), barlow::Error>(())
//! ```

pub mod analysis;
mod belief;
mod data;
pub mod datasets;
mod gaussian;
pub mod learn;
mod linear;
mod mixture;
pub mod model;
pub mod prepare;
mod sparse;

pub use barlow_kernels::Key;
pub use belief::{
    boltzmann::{self, BoltzmannMachine},
    helmholtz::{self, HelmholtzMachine},
    logistic::{self, LogisticBeliefNet},
    rectified::{self, RectifiedGaussianNet},
    stack::{Training, Visible},
};
pub use data::{Data, Depth, Encoding, StackAxis, Summary, Values};
pub use learn::Run;
pub use linear::{
    factor_analysis::{self, FactorAnalysis},
    ica::{self, ICA},
    pca::{self, PCA},
};
pub use mixture::{
    elastic::{self, ElasticMap},
    gaussian_mixture::{self, GaussianMixture},
    gtm::{self, GenerativeTopographicMap},
    k_means::{self, KMeans},
    scale_mixture::{self, ScaleMixture},
    som::{self, SelfOrganizingMap},
};
pub use model::{Error, InferOptions, Posterior, Result};
pub use sparse::{
    coding::{self as sparse_coding, SparseCoding},
    hierarchy::{self, VarianceHierarchy},
};

/// The traits that give models their methods.
pub mod prelude {
    pub use crate::model::{Fit, Impute, Infer, Model, Predict, Sample, ScoreSamples};
}

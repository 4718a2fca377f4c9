//! The list of models. The command line, Python and the model file know a model by its line here.

use super::{
    Arrays, Error, Fit, Header, Model, Result, Saved,
    options::{Field, Settings, spell},
};
use crate::{
    Data, Run, boltzmann, elastic, factor_analysis, gaussian_mixture, gtm, helmholtz, hierarchy, ica,
    k_means, logistic, pca, rectified, scale_mixture, som, sparse_coding,
};

/// Every model.
pub static MODELS: &[Kind] = &[
    Kind::of::<rectified::Options>(),
    Kind::of::<k_means::Options>(),
    Kind::of::<gaussian_mixture::Options>(),
    Kind::of::<som::Options>(),
    Kind::of::<elastic::Options>(),
    Kind::of::<gtm::Options>(),
    Kind::of::<pca::Options>(),
    Kind::of::<factor_analysis::Options>(),
    Kind::of::<ica::Options>(),
    Kind::of::<sparse_coding::Options>(),
    Kind::of::<scale_mixture::Options>(),
    Kind::of::<hierarchy::Options>(),
    Kind::of::<boltzmann::Options>(),
    Kind::of::<logistic::Options>(),
    Kind::of::<helmholtz::Options>(),
];

type Built = Result<Box<dyn Model>>;

/// One sort of model, for callers that choose it at run time.
pub struct Kind {
    /// Its name on the command line and in files.
    pub name: &'static str,
    /// Its Python class.
    pub class: &'static str,
    /// What it is, in a line.
    pub summary: &'static str,
    /// Its options.
    pub fields: fn() -> &'static [Field],
    /// Checks options before any work starts.
    pub check: fn(&Settings) -> Result<()>,
    /// Fits it, from any starting parameters.
    pub fit: fn(&Settings, &Arrays, &Data, &Run) -> Built,
    /// Starts it on a first batch, for [`Model::partial_fit`] to continue.
    pub start: fn(&Settings, &Data, &Run) -> Built,
    /// Builds it from parameters that are named as in [`Model::parameters`].
    pub from_parameters: fn(&Settings, &Arrays) -> Built,
    restore: fn(&Saved) -> Built,
}

impl Kind {
    const fn of<O: Fit>() -> Self {
        Self {
            name: O::NAME,
            class: O::CLASS,
            summary: O::SUMMARY,
            fields: O::fields,
            check: |settings| O::from_settings(settings).map(drop),
            fit: |settings, start, data, run| {
                Ok(Box::new(O::from_settings(settings)?.fit_from(start, data, run)?))
            },
            start: |settings, data, run| Ok(Box::new(O::from_settings(settings)?.start(data, run)?)),
            from_parameters: |settings, arrays| {
                Ok(Box::new(O::from_settings(settings)?.with_parameters(arrays)?))
            },
            restore: |saved| Ok(Box::new(O::restore(saved)?)),
        }
    }

    /// The kind with this command-line name.
    pub fn named(name: &str) -> Result<&'static Self> {
        MODELS.iter().find(|kind| kind.name == name).ok_or_else(|| {
            let known: Vec<_> = MODELS.iter().map(|kind| kind.name).collect();
            Error::Model(format!("there is no model called {name:?}; this version has {}", known.join(", ")))
        })
    }
}

impl Header {
    /// Each option's name, and its value as a user would type it.
    pub fn spelled_options(&self) -> Result<Vec<(String, String)>> {
        let spelled = |field: Field| {
            let value = self.options.get(&field.name).unwrap_or(&field.default);
            let text = if value.is_null() && field.automatic { "auto".into() } else { spell(value) };
            (field.name, text)
        };
        Ok((Kind::named(&self.model)?.fields)().iter().cloned().map(spelled).collect())
    }
}

impl Saved {
    /// The model, of whichever kind.
    pub fn restore(&self) -> Built {
        (Kind::named(&self.header.model)?.restore)(self)
    }
}

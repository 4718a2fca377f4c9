//! Annealed importance sampling, along any path of densities `f_b` from a simple `f_0` to the wanted `f_1`.
//!
//! ```text
//! ln w  =  sum over t of  ln f_t(s) - ln f_t-1(s),     with s moved under f_t after each term
//! ```
//!
//! From exact draws of `f_0`, the mean of `w` is `Z_1 / Z_0`, so its logarithm errs low. Run in reverse
//! from draws of `f_1`, it is `Z_0 / Z_1`, and the estimate errs high.

use crate::{
    Result, Run,
    model::{Accuracy, Estimate},
};

/// Markov chains that can be tempered.
pub(crate) trait Path {
    fn chain_count(&self) -> usize;

    /// `ln Z_0`
    fn log_start(&self) -> f64 {
        0.0
    }

    /// The inverse temperature at this share of the way. A tempered likelihood changes most near zero.
    fn coldness(&self, share: f64) -> f64 {
        share.powi(3)
    }

    /// Adds each chain's `ln f_to - ln f_from`.
    fn weigh(&mut self, from: f64, to: f64, log_weights: &mut [f64]);

    /// A move that leaves `f_coldness` as it is.
    fn sweep(&mut self, coldness: f64);

    /// Puts copies of these chains in the place of all.
    fn resample(&mut self, chains: &[usize]);
}

/// Takes chains from `f_0` to `f_1` without weighing them.
pub(crate) fn cool(path: &mut (impl Path + ?Sized), steps: usize, run: &Run) -> Result<()> {
    (1..=steps).try_for_each(|step| {
        path.sweep(path.coldness(step as f64 / steps as f64));
        run.proceed()
    })
}

/// Each chain's `ln w`, on the way up or in reverse.
pub(crate) fn log_weights(
    path: &mut (impl Path + ?Sized),
    steps: usize,
    is_reversed: bool,
    run: &Run,
) -> Result<Vec<f64>> {
    let mut sums = vec![0.0; path.chain_count()];
    for step in 0..steps {
        let [from, to] = [step, step + 1]
            .map(|step| path.coldness(if is_reversed { steps - step } else { step } as f64 / steps as f64));
        path.weigh(from, to, &mut sums);
        path.sweep(to);
        run.proceed()?;
    }
    Ok(sums)
}

/// Each chain's `ln w` on the way back, for chains that are draws of `f_0` and go up first. Each `group` of
/// neighbours shares a row of data.
pub(crate) fn round_trip(
    path: &mut (impl Path + ?Sized),
    group: usize,
    steps: usize,
    run: &Run,
) -> Result<Vec<f64>> {
    // A chain that is stuck in a poor mode would swamp the way back, so each goes on by its weight.
    let mut chosen = Vec::new();
    for logs in log_weights(path, steps, false, run)?.chunks(group) {
        let (first, total) = (chosen.len(), log_sum(logs.iter().copied()));
        let mut reached = first as f64 + 0.5;
        for (chain, log) in (first..).zip(logs) {
            reached += group as f64 * (log - total).exp();
            chosen.resize((reached as usize).max(first), chain);
        }
        chosen.resize(first + group, first);
    }
    path.resample(&chosen);
    log_weights(path, steps, true, run)
}

/// `ln Z_1`, from chains that are draws of `f_0`.
pub(crate) fn log_mass(
    path: &mut (impl Path + ?Sized),
    steps: usize,
    is_reversed: bool,
    run: &Run,
) -> Result<Estimate> {
    let count = path.chain_count();
    let logs =
        if is_reversed { round_trip(path, count, steps, run) } else { log_weights(path, steps, false, run) };
    let ratio = Estimate::annealed(&logs?, is_reversed);
    Ok(Estimate { value: path.log_start() + ratio.value, ..ratio })
}

/// `ln(sum of exp(x))`
pub(crate) fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = logs.clone().fold(f64::MIN, f64::max);
    largest + logs.map(|x| (x - largest).exp()).sum::<f64>().ln()
}

impl Estimate {
    /// `ln(Z_1 / Z_0)`, from chains' `ln w`.
    pub(crate) fn annealed(log_weights: &[f64], is_reversed: bool) -> Self {
        let mean = Self::of_mean_weight(log_weights);
        Self { value: if is_reversed { -mean.value } else { mean.value }, ..mean }
    }

    /// The mean of independent values.
    pub(crate) fn of_mean(values: &[f64]) -> Self {
        let (count, values) = (values.len() as f64, ndarray::aview1(values));
        Self {
            value: values.sum() / count,
            error: (values.var(0.0) / (count - 1.0)).sqrt(),
            kind: Accuracy::Estimate,
        }
    }

    /// The logarithm of the mean weight, whose error is the mean's relative one.
    pub(crate) fn of_mean_weight(log_weights: &[f64]) -> Self {
        let value = log_sum(log_weights.iter().copied()) - (log_weights.len() as f64).ln();
        Self { value, ..Self::of_mean(&log_weights.iter().map(|x| (x - value).exp()).collect::<Vec<_>>()) }
    }
}

//! Learning a dictionary: its start, its batch and online schedules, and the revival of unused atoms.

use barlow_kernels::{Key, linalg::gram};
use ndarray::{Array1, Array2, Axis, s};
use rand::RngExt;

use super::{Dictionary, Inference, Learning, Options, coder::Rule, statistics::Statistics};
use crate::{
    Result,
    gaussian::check_dense_size,
    learn::{Ascent, Climb, Extrapolate, Job, Stop, Table},
    model::normals,
    sparse::{VariationalEm, normalised},
};

/// The most rows that one thread codes at a time.
const PART_ROWS: usize = 128;
const STEPS_PER_PASS: usize = 100;
const AVERAGED_STEPS: usize = 15;

/// Atoms are looked over for revival this many times, each after enough rows for a typical one to be used.
const REVIVALS: usize = 30;

/// An atom is revived if it is used less than this share of the mean.
const IDLE: f64 = 0.1;

pub(crate) struct Schedule<'a> {
    pub table: Table<'a, f32>,
    /// The table's batches in one step.
    parts: usize,
    is_online: bool,
    max_iter: usize,
    tol: Option<f64>,
}

impl Options {
    fn atoms(&self, job: &Job) -> usize {
        self.n_components.unwrap_or(job.width())
    }

    pub(crate) fn schedule<'a>(&self, job: &'a Job) -> Result<Schedule<'a>> {
        check_dense_size(1, job.width(), "sparse coding")?;
        self.check_nonzeros(self.atoms(job))?;
        let rows = self.batch_size.unwrap_or((2 * self.atoms(job)).max(256));
        let is_online =
            self.learning.map_or(job.indices.len() > 16 * rows, |learning| learning == Learning::Online);
        let parts = rows.div_ceil(PART_ROWS);
        let table = job.shuffled(job.run.key("order"), rows.div_ceil(parts), true);
        Ok(Schedule {
            parts: parts.min(table.batch_count()),
            table,
            is_online,
            max_iter: self.max_iter,
            tol: self.tol,
        })
    }

    /// Atoms along rows of the data, a little disturbed so that no two are the same.
    pub(super) fn first_dictionary(&self, table: &Table<f32>, key: Key) -> Result<Dictionary> {
        let (job, preparation) = (table.job, table.job.preparation);
        let (count, width) = (self.atoms(job), table.batch(0)?.values.ncols());
        let mean = if self.centre.unwrap_or(!self.is_signed()) {
            Array1::zeros(width)
        } else {
            preparation.modelled_zero()
        };
        let mut rng = key.rng();
        let (mut atoms, first) =
            (normals((count, width), &mut rng) * 0.1, rng.random_range(0..table.batch_count()));
        for (number, mut atoms) in
            atoms.axis_chunks_iter_mut(Axis(0), table.batch_rows()).enumerate().take(table.batch_count())
        {
            let batch = table.batch((first + number) % table.batch_count())?;
            atoms
                .outer_iter_mut()
                .zip(batch.values.outer_iter())
                .for_each(|(mut atom, row)| atom += &(row.mapv(f64::from) - &mean));
        }
        let atoms = normalised(if self.positive_dict { atoms.abs() } else { atoms }).0;
        let automatic = (count as f64 / width as f64).clamp(0.1, 1.0);
        Ok(Dictionary {
            alpha: self.alpha.map_or(automatic, |alpha| alpha / preparation.unit()),
            options: self.clone(),
            atoms,
            mean,
            noise: 1.0,
            scales: Array1::ones(count),
            usage: Array1::zeros(count),
        })
    }
}

/// How much each atom has been used since atoms were last revived, and the rows that were worst served.
struct Watch {
    sizes: Array1<f64>,
    worst: Vec<(f32, Array1<f32>)>,
    rows: usize,
    looks: usize,
    key: Key,
}

impl Watch {
    fn new(dictionary: &Dictionary, job: &Job) -> Self {
        Self {
            sizes: Array1::zeros(dictionary.atoms.nrows()),
            worst: Vec::new(),
            rows: 0,
            looks: 0,
            key: job.run.key("revival"),
        }
    }

    fn note(&mut self, statistics: &mut Statistics, rows: usize) {
        if self.looks < REVIVALS {
            self.sizes += &statistics.sizes;
            self.worst.append(&mut statistics.worst);
            self.rows += rows;
        }
    }

    /// Points atoms that are hardly used, or that copy another, at what the others explain worst.
    fn revive(&mut self, dictionary: &mut Dictionary) {
        if self.looks == REVIVALS {
            return;
        }
        let ((count, width), products) =
            (dictionary.atoms.dim(), gram(dictionary.atoms.mapv(|x| x as f32).view()));
        let (least, signed) = (IDLE * self.sizes.sum() / count as f64, dictionary.options.positive_code);
        // In few dimensions, distinct atoms lie close together.
        let near = (1.0 - 0.01 * width as f32).max(0.9);
        let is_copy = |atom: usize| {
            products.slice(s![atom, ..atom]).iter().any(|&cos| if signed { cos } else { cos.abs() } > near)
        };
        self.worst.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut rng = self.key.with(self.looks as u64).rng();
        let idle = (0..count).filter(|&atom| self.sizes[atom] <= least || (width > 2 && is_copy(atom)));
        for (atom, (error, residual)) in idle.zip(self.worst.iter().filter(|worst| worst.0 > 0.0)) {
            let fresh = normals((1, width), &mut rng) * 0.1 * (f64::from(*error) / width as f64).sqrt()
                + residual.mapv(f64::from);
            let fresh =
                if dictionary.options.positive_dict { fresh.mapv(|x| x.max(1e-6 * x.abs())) } else { fresh };
            dictionary.atoms.row_mut(atom).assign(&normalised(fresh).0.row(0));
            dictionary.usage[atom] = 0.0;
        }
        self.sizes.fill(0.0);
        self.worst.clear();
        (self.rows, self.looks) = (0, self.looks + 1);
    }
}

impl Extrapolate for Dictionary {
    fn values(&self) -> impl Iterator<Item = f64> {
        self.atoms.iter().copied()
    }

    fn with_values(&self, values: impl Iterator<Item = f64>) -> Option<Self> {
        let floor = if self.options.positive_dict { 0.0 } else { f64::MIN };
        let atoms = Array2::from_shape_vec(self.atoms.dim(), values.map(|x| x.max(floor)).collect()).ok()?;
        Some(Self { atoms: normalised(atoms).0, ..self.clone() })
    }
}

impl Schedule<'_> {
    fn step_rows(&self) -> usize {
        self.parts * self.table.batch_rows()
    }

    fn batches(&self, step: usize) -> std::ops::Range<usize> {
        step * self.parts..(step + 1) * self.parts
    }

    /// Passes of online steps, until one moves the `directions` of the parameters too little. Each pass ends at the mean
    /// of its last steps, which has less of their noise.
    fn until_still<P: Extrapolate>(
        &self,
        mut parameters: P,
        directions: impl Fn(&P) -> Array2<f64>,
        mut step: impl FnMut(&mut P, usize) -> Result<f64>,
    ) -> Result<Climb<P>> {
        let mut history = Vec::new();
        loop {
            let (before, mut total, mut sums) =
                (directions(&parameters), 0.0, vec![0.0; parameters.values().count()]);
            for number in 0..STEPS_PER_PASS {
                total +=
                    step(&mut parameters, history.len() * STEPS_PER_PASS + number)? / STEPS_PER_PASS as f64;
                if number + AVERAGED_STEPS >= STEPS_PER_PASS {
                    sums.iter_mut().zip(parameters.values()).for_each(|(sum, value)| *sum += value);
                }
            }
            parameters = parameters
                .with_values(sums.iter().map(|sum| sum / AVERAGED_STEPS as f64))
                .unwrap_or(parameters);
            history.push(total);
            self.table.job.progress(history.len(), self.max_iter, total)?;
            let is_still = (directions(&parameters) - &before).pow2().sum()
                < self.tol.unwrap_or(2e-5 * before.ncols() as f64) * before.nrows() as f64;
            if is_still || history.len() == self.max_iter {
                return Ok(Climb {
                    parameters,
                    history,
                    stop: if is_still { Stop::Converged } else { Stop::PassLimit },
                });
            }
        }
    }

    /// One online step, after `seen` rows, and its objective.
    fn mode_step(
        &self,
        dictionary: &mut Dictionary,
        step: usize,
        seen: f64,
        watch: &mut Watch,
    ) -> Result<f64> {
        let (rows, count) = (self.step_rows(), dictionary.atoms.nrows());
        let mut statistics =
            Statistics::of(dictionary, dictionary.rule(true), &self.table, self.batches(step))?;
        watch.note(&mut statistics, rows);
        // The memory grows with the rows, so early steps are bold and later ones average their noise away.
        // The denser the codes, the more each row says and the less each step achieves.
        let haste = (1.5 * statistics.nonzeros / statistics.weight).clamp(3.0, 30.0);
        let memory = (dictionary.atoms.len() as f64 / 32.0 + seen / haste) * statistics.weight / rows as f64;
        let cost = statistics.cost();
        statistics.update(dictionary, memory);
        // An atom needs some steps to settle before it is averaged.
        if watch.rows >= (20 * count).max(2000) && step % STEPS_PER_PASS < STEPS_PER_PASS * 2 / 3 {
            watch.revive(dictionary);
        }
        Ok(-cost)
    }

    /// The atoms of a sparse code with every option at its default.
    pub fn atoms(&self, count: usize, key: Key) -> Result<Array2<f64>> {
        let start =
            Options { n_components: Some(count), ..Options::default() }.first_dictionary(&self.table, key)?;
        Ok(self.by_mode(start)?.parameters.atoms)
    }

    /// Zero-temperature EM.
    pub(super) fn by_mode(&self, start: Dictionary) -> Result<Climb<Dictionary>> {
        let (job, mut watch) = (self.table.job, Watch::new(&start, self.table.job));
        if self.is_online {
            let step = |dictionary: &mut Dictionary, step| {
                self.mode_step(dictionary, step, (step * self.step_rows()) as f64, &mut watch)
            };
            return self.until_still(start, |dictionary| dictionary.atoms.clone(), step);
        }
        // With no code at all, a row would cost about half its width.
        let tolerance = self.tol.unwrap_or(1e-5) * 0.5 * job.width() as f64;
        Ascent { most_passes: self.max_iter, tolerance, leaps: true }.climb(job, start, |dictionary| {
            let mut statistics =
                Statistics::of(dictionary, dictionary.rule(true), &self.table, 0..self.table.batch_count())?;
            let (cost, mut next) = (statistics.cost(), dictionary.clone());
            watch.note(&mut statistics, job.indices.len());
            statistics.update(&mut next, 0.0);
            watch.revive(&mut next);
            Ok((-cost, next))
        })
    }

    fn variational_step(&self, model: &mut VariationalEm, step: usize, seen: f64) -> Result<f64> {
        let rows = self.step_rows() as f64;
        let (bound, next) = model.step(
            &self.table,
            self.batches(step),
            rows / (rows + model.patterns.nrows() as f64 + seen / 50.0),
        )?;
        *model = next;
        Ok(bound)
    }

    pub fn by_posterior(&self, start: VariationalEm) -> Result<Climb<VariationalEm>> {
        let job = self.table.job;
        if self.is_online {
            let step = |model: &mut VariationalEm, step| {
                self.variational_step(model, step, (step * self.step_rows()) as f64)
            };
            return self.until_still(start, |model| normalised(model.patterns.clone()).0, step);
        }
        let tolerance = self.tol.unwrap_or(2e-5) * job.width() as f64;
        Ascent { most_passes: self.max_iter, tolerance, leaps: true }
            .climb(job, start, |model| model.step(&self.table, 0..self.table.batch_count(), 1.0))
    }

    /// Variational steps, once through the rows, after `seen` others.
    pub fn continue_by_posterior(&self, model: &mut VariationalEm, seen: f64) -> Result<f64> {
        let steps = self.table.batch_count().div_ceil(self.parts);
        let bounds = (0..steps)
            .map(|step| self.variational_step(model, step, seen + (step * self.step_rows()) as f64));
        Ok(bounds.sum::<Result<f64>>()? / steps as f64)
    }

    /// One more batch of the user's, after `seen` rows, and its objective.
    pub(super) fn continued(&self, mut dictionary: Dictionary, seen: f64) -> Result<(Dictionary, f64)> {
        let (job, steps) = (self.table.job, self.table.batch_count().div_ceil(self.parts));
        if dictionary.options.inference == Inference::Variational && seen > 0.0 {
            let mut model = dictionary.variational();
            let bound = self.continue_by_posterior(&mut model, seen)?;
            return Ok((dictionary.with_variational(model), bound));
        }
        let (mut watch, mut total) = (Watch::new(&dictionary, job), 0.0);
        for step in 0..steps {
            total +=
                self.mode_step(&mut dictionary, step, seen + (step * self.step_rows()) as f64, &mut watch)?;
        }
        self.calibrate(&mut dictionary, (4.0 * job.observations / (seen + job.observations)).min(1.0))?;
        Ok((dictionary, total / steps as f64))
    }

    /// Moves the noise and the priors' scales this `share` of the way to what some rows' codes suggest.
    pub fn calibrate(&self, dictionary: &mut Dictionary, share: f64) -> Result<()> {
        let ((count, width), table) = (dictionary.atoms.dim(), &self.table);
        // With few atoms, what lies outside their span is noise and nothing else.
        let spans = 4 * count <= 3 * width && count <= 64 && !dictionary.options.positive_code;
        let rule = if spans {
            Rule::Pursuit(count)
        } else {
            dictionary.rule_for(crate::sparse::Prior::Laplace(0.0), true)
        };
        let batches = (2 * count)
            .max(if width <= 32 { 4096 } else { 1024 })
            .div_ceil(table.batch_rows())
            .min(table.batch_count());
        let sums = Statistics::of(dictionary, rule, table, 0..batches)?;
        let noise = (sums.error / sums.freedom.max(sums.weight)).max(1e-6);

        let squares = sums.second.diag().mapv(f64::from) / sums.weight;
        let squares = &squares + (0.05 * squares.sum() / count as f64).max(1e-12);
        let scales = if dictionary.options.positive_code {
            (&sums.sizes / sums.weight) + 0.05 * squares.sqrt()
        } else {
            // Modes are shrunken, so they share out the variance that the noise leaves.
            let total = width as f64 + dictionary.mean.dot(&dictionary.mean);
            let left = (total - width as f64 * noise).max(0.01 * total);
            (&squares * left / squares.sum() / dictionary.options.density().variance()).sqrt()
        };
        dictionary.noise += share * (noise - dictionary.noise);
        dictionary.scales = &dictionary.scales * (1.0 - share) + scales * share;
        Ok(())
    }
}

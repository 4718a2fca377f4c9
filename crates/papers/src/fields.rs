//! The projective and receptive fields that ICA and sparse coding learn from natural scenes.

use barlow::{
    Data, Result, Run,
    analysis::{Gabors, Probe, Stimulus, fit_gabors, projective_fields, receptive_fields},
    ica,
    prelude::*,
    prepare::{Preprocessing, Whitening},
    sparse_coding,
};
use barlow_report::{Contrast, Picture, Section, gabor_section};
use ndarray::{Array2, Array3, ArrayView2, Axis, concatenate, s};

use crate::{Effort, Findings, toy::median};

const SIDE: usize = 12;
const STIMULI: [(&str, Stimulus); 4] = [
    ("noise", Stimulus::Noise),
    ("dots", Stimulus::Dots),
    ("bars", Stimulus::Bars),
    ("gratings", Stimulus::Gratings),
];

/// Units whose fields are set side by side.
const COMPARED: usize = 20;

struct Fields {
    name: String,
    pictures: Array3<f64>,
    gabors: Gabors,
}

impl Fields {
    fn new(name: impl Into<String>, pictures: Array3<f64>, run: &Run) -> Result<Self> {
        Ok(Self { name: name.into(), gabors: fit_gabors(pictures.view(), run)?, pictures })
    }

    fn rows(&self) -> ArrayView2<'_, f64> {
        self.pictures
            .view()
            .into_shape_with_order((self.gabors.r2.len(), SIDE * SIDE))
            .expect("made row by row")
    }

    /// The median cosine of each unit's field with its `other`.
    fn likeness(&self, other: &Self) -> f64 {
        let (own, other) = (self.rows(), other.rows());
        let cosines = own
            .outer_iter()
            .zip(other.outer_iter())
            .map(|(a, b)| a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt().max(f64::MIN_POSITIVE));
        median(cosines)
    }
}

fn mosaic(rows: ArrayView2<f64>, across: usize, width: usize) -> Picture {
    Picture::mosaic(rows, [1, SIDE, SIDE, 1], across, Contrast::EachSigned, width)
}

/// What each unit adds to a patch after whitening, for a whitening that keeps the pixels in their places.
fn whitened_fields(model: &dyn Model) -> Result<Array3<f64>> {
    let count = model.components().nrows();
    let codes = concatenate![Axis(0), Array2::eye(count), Array2::zeros((1, count))];
    let patches = model.preparation().apply(&Data::rows(model.inverse_transform(codes.view())?)?)?;
    let fields = &patches.slice(s![..count, ..]) - &patches.row(count);
    Ok(fields.into_shape_clone((count, SIDE, SIDE)).expect("a value for each pixel"))
}

/// `projective` has the fields that the slides show first.
fn compare(
    name: &str,
    title: &str,
    method: &str,
    model: &dyn Model,
    projective: Vec<Fields>,
    effort: Effort,
    run: &Run,
) -> Result<Findings> {
    let probe = |(name, stimulus): (&str, Stimulus)| {
        Fields::new(
            format!("receptive, by {name}"),
            receptive_fields(model, &Probe { stimulus, ..Probe::default() }, run)?,
            run,
        )
    };
    let receptive = STIMULI.into_iter().map(probe).collect::<Result<Vec<_>>>()?;
    let all = || projective.iter().chain(&receptive);
    let line = |fields: &Fields| {
        let r2 = &fields.gabors.r2;
        let share = 100.0 * r2.iter().filter(|&&r2| r2 > 0.8).count() as f64 / r2.len() as f64;
        vec![
            fields.name.clone(),
            format!("{share:.1}%"),
            format!("{:.2}", median(r2.iter().copied())),
            format!("{:.3}", fields.likeness(&receptive[0])),
        ]
    };
    let header = ["fields", "Gabor r2 above 0.8", "median r2", "cosine with the field by noise"]
        .map(String::from)
        .to_vec();
    let method =
        format!("{method} The patches are from {}. Cosines are medians over the units.", effort.scenes_name);
    let mut findings = Findings::new(title, method, [header].into_iter().chain(all().map(line)).collect());
    findings.page.lead = "Projective and receptive fields, learned from natural scenes.".into();

    let across = projective[0].rows().nrows().isqrt().min(13);
    let pair = [("projective", &projective[0]), ("receptive", &receptive[0])];
    let panels = pair.map(|(kind, fields)| {
        findings.picture(&format!("{name}-{kind}"), &fields.name, &mosaic(fields.rows(), across, 510))
    });
    let text = "A projective field is what a unit adds to a patch. A receptive field is the linear function of the patch that best predicts the unit.";
    findings.page.sections.push(Section::new("Projective beside receptive", text, panels.into()));

    let step = projective[0].rows().nrows() / COMPARED;
    let strips: Vec<_> =
        all().map(|fields| fields.rows().slice_move(s![..step * COMPARED;step, ..])).collect();
    let caption =
        format!("From the top: {}", all().map(|fields| fields.name.as_str()).collect::<Vec<_>>().join("; "));
    let picture = mosaic(concatenate(Axis(0), &strips).expect("equal widths").view(), COMPARED, 1040);
    let panel = findings.picture(&format!("{name}-stimuli"), &caption, &picture);
    findings.page.sections.push(Section::new(
        "The probing stimulus",
        "Each column is one unit. Only where recognition is linear do all stimuli give one receptive field.",
        vec![panel],
    ));
    findings.page.sections.extend(pair.map(|(_, fields)| {
        gabor_section(&format!("Gabor fits: {}", fields.name), fields.pictures.view(), &fields.gabors)
    }));
    Ok(findings)
}

fn patches(whitening: Whitening, whiten_dims: Option<usize>) -> Preprocessing {
    Preprocessing {
        patch: Some(SIDE),
        log: true,
        whitening: Some(whitening),
        whiten_dims,
        ..Preprocessing::default()
    }
}

pub(crate) fn ica(effort: Effort, run: &Run) -> Result<Findings> {
    let options =
        ica::Options { preprocessing: patches(Whitening::Zca, Some(SIDE * SIDE)), ..Default::default() };
    let model = options.fit(effort.scenes, run)?;
    let projective = vec![
        Fields::new("projective, on whitened pixels", whitened_fields(&model)?, run)?,
        Fields::new("projective, on log pixels", projective_fields(&model)?, run)?,
    ];
    let method = "144 independent components of whitened 12 x 12 patches of log intensity. Undoing the whitening blurs a projective \
                  field into an edge, which a Gabor function fits less well.";
    compare("ica", "ICA", method, &model, projective, effort, run)
}

pub(crate) fn sparse_coding(effort: Effort, run: &Run) -> Result<Findings> {
    let options = sparse_coding::Options {
        n_components: Some(200),
        alpha: Some(0.5),
        preprocessing: patches(Whitening::OlshausenField, None),
        ..Default::default()
    };
    let model = options.fit(effort.scenes, run)?;
    let projective = vec![Fields::new("projective, on log pixels", projective_fields(&model)?, run)?];
    let method = "200 atoms under the Laplace prior with alpha 0.5, for 12 x 12 patches of log intensity through Olshausen and Field's filter.";
    compare("sparse-coding", "Sparse coding", method, &model, projective, effort, run)
}

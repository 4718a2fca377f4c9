//! How much dependence divisive normalisation removes, from signals that it did not learn from.

use barlow::{
    Result, Run,
    analysis::{
        Dependence, Normalised, Pair, Pooling, Responses,
        Separation::{self, Channels, Parent, Shift},
    },
};
use barlow_report::{Comparison, Panel, Section, bow_tie_picture};

use crate::{
    Effort, Findings,
    signals::{self, MEASURE, NO_SPEECH, dependences, means, name},
};

const IN_IMAGES: [Separation; 6] = [Shift(1), Shift(2), Shift(4), Channels(1), Channels(2), Parent];
const IN_SOUNDS: [Separation; 4] = [Channels(1), Channels(2), Channels(4), Channels(8)];

/// In seconds: a time constant of about a period of the voice, and a half-life of about a word.
const MEMORY: f64 = 0.008;
const HALF_LIFE: f64 = 0.25;

/// Held-out signals, normalised in one way.
#[derive(Default)]
struct Outcome {
    after: Vec<Responses>,
    log_likelihoods: Vec<f64>,
}

/// The tables and figures so far.
#[derive(Default)]
struct Tally {
    totals: Vec<Vec<String>>,
    details: Vec<Vec<String>>,
    comparisons: Vec<(String, Comparison)>,
}

fn row(names: [&str; 2], before: &[Dependence], after: &[Dependence]) -> Vec<String> {
    // Correlations of opposite signs must not cancel.
    let [before, after] = [before, after].map(|all| means(all, f64::abs));
    let figures = [
        format!("{:.4}", before[0]),
        format!("{:.4}", after[0]),
        format!("{:.1}%", 100.0 * (1.0 - after[0] / before[0])),
        format!("{:.3}", before[1]),
        format!("{:.3}", after[1]),
    ];
    names.map(String::from).into_iter().chain(figures).collect()
}

impl Outcome {
    fn add(&mut self, found: Normalised) {
        self.after.push(found.responses);
        self.log_likelihoods.push(found.log_likelihood);
    }
}

impl Tally {
    fn add(
        &mut self,
        signal: &str,
        before: &[Responses],
        outcomes: &[(&str, Outcome)],
        run: &Run,
    ) -> Result<()> {
        let in_image = before[0].has_maps();
        let (separations, pictured) = match in_image {
            true => (&IN_IMAGES[..], Pair { level: 1, channel: 0, separation: Shift(2) }),
            false => (&IN_SOUNDS[..], Pair { level: 0, channel: 8, separation: Channels(2) }),
        };
        let measure =
            |all| separations.iter().map(|&apart| dependences(all, apart, run)).collect::<Result<Vec<_>>>();
        let raw = measure(before)?;
        for (way, Outcome { after, log_likelihoods }) in outcomes {
            let (left, title) = (measure(after)?, format!("{signal}, {way}"));
            let log_likelihood = log_likelihoods.iter().sum::<f64>() / log_likelihoods.len() as f64;
            self.totals.push(
                [row([signal, way], &raw.concat(), &left.concat()), vec![format!("{log_likelihood:.3}")]]
                    .concat(),
            );
            for (index, &separation) in separations.iter().enumerate() {
                self.details.push(row([&title, &name(separation, in_image)], &raw[index], &left[index]));
            }
            let caption = format!("{title}: {}", name(pictured.separation, in_image));
            let file = format!("normalisation-{signal}-{}", way.replace(' ', "-"));
            self.comparisons.push((file, Comparison::new(caption, pictured, &before[0], &after[0])?));
        }
        Ok(())
    }
}

/// Learns from the first two thirds of the photographs. Returns a sentence on the method.
fn photographs(effort: Effort, tally: &mut Tally, run: &Run) -> Result<String> {
    let scenes = signals::scenes(effort, run)?;
    let (seen, unseen) = scenes.split_at(2 * scenes.len() / 3);
    if seen.is_empty() {
        return Ok("Photographs were left out, since one cannot be both learned from and held out.".into());
    }
    let (learned, mut outcome) = (Pooling::default().fit(seen, run)?, Outcome::default());
    unseen.iter().try_for_each(|scene| learned.apply(scene, None, run).map(|found| outcome.add(found)))?;
    tally.add("photographs", unseen, &[("static", outcome)], run)?;
    Ok(format!(
        "The weights are learned from {} photographs of {} and judged on {} others, in log intensity, through the two \
         finest scales of a steerable pyramid with 4 orientations.",
        seen.len(),
        effort.scenes_name,
        unseen.len()
    ))
}

/// Holds out each speaker in turn.
fn speech(effort: Effort, tally: &mut Tally, run: &Run) -> Result<String> {
    let (mut speakers, rate) = (signals::speech(effort, run)?, signals::sample_rate(effort.speech));
    match speakers.len() {
        0 => return Ok(NO_SPEECH.into()),
        1 => return Ok("Speech was left out, since there is no second speaker to hold out.".into()),
        _ => {}
    }
    let remembering = Pooling { memory: Some(vec![MEMORY * rate]), ..Pooling::default() };
    let mut outcomes = ["static", "adapting weights", "with memory"].map(|way| (way, Outcome::default()));
    for _ in 0..speakers.len() {
        let (unseen, seen) = (&speakers[0], &speakers[1..]);
        let learned = Pooling::default().fit(seen, run)?;
        outcomes[0].1.add(learned.apply(unseen, None, run)?);
        outcomes[1].1.add(learned.apply(unseen, Some(HALF_LIFE * rate), run)?);
        outcomes[2].1.add(remembering.fit(seen, run)?.apply(unseen, None, run)?);
        speakers.rotate_left(1);
    }
    tally.add("speech", &speakers, &outcomes, run)?;
    Ok(format!(
        "Each of {} speakers is judged, through 32 gammatones, with weights learned from the others. Adapting weights go \
         on learning from the past, with a half-life of {HALF_LIFE} s. With memory, the weights are fixed and the pool also \
         holds the last {MEMORY} s or so.",
        speakers.len()
    ))
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let mut tally = Tally::default();
    let [images, sounds] = [photographs(effort, &mut tally, run)?, speech(effort, &mut tally, run)?];
    let method = format!(
        "{MEASURE} Each row is a mean over several separations of the filters, with the rank correlations taken without \
         their signs. {images} {sounds} The log-likelihood is in nats a response."
    );
    let figures = ["bits before", "after", "removed", "rank correlation before", "after"];
    let header = |parts: &[&[&str]]| vec![parts.concat().into_iter().map(String::from).collect::<Vec<_>>()];
    let totals =
        [header(&[&["held out", "normalisation"], &figures, &["log-likelihood"]]), tally.totals].concat();
    let mut findings = Findings::new("Divisive normalisation", method, totals);
    findings.page.lead =
        "Each response is divided by the deviation that its neighbours predict for it.".into();
    let details = [header(&[&["held out", "other filter"], &figures]), tally.details].concat();
    let cells = details.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect();
    findings.page.sections.push(Section::new("Each separation", "", vec![Panel::table("", cells)]));
    for (file, comparison) in tally.comparisons {
        for (when, bow_tie) in [("before", &comparison.before), ("after", &comparison.after)] {
            findings.files.push((format!("figure-{file}-{when}.png"), bow_tie_picture(bow_tie).png()));
        }
        findings.page.sections.push(comparison.section());
    }
    Ok(findings)
}

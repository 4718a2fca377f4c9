//! The conditional histograms of pairs of filters, for natural signals and for white noise.

use barlow::{
    Result, Run,
    analysis::{
        Binning, BowTie, Pair, Responses,
        Separation::{self, Channels, Parent, Shift},
    },
};
use barlow_report::{Chart, Panel, Section, Series, Style, bow_tie_picture, slices_chart};

use crate::{
    Effort, Findings,
    signals::{self, MEASURE, NO_SPEECH, dependences, gammatones, means, name, pyramid, white_noise},
};

const IN_IMAGES: [Separation; 9] =
    [Shift(1), Shift(2), Shift(4), Shift(8), Shift(16), Shift(32), Channels(1), Channels(2), Parent];
const IN_SOUNDS: [Separation; 5] = [Channels(1), Channels(2), Channels(4), Channels(8), Channels(16)];

/// Natural signals, beside white noise through the same filters.
struct Study {
    signal: &'static str,
    natural: Vec<Responses>,
    noise: Responses,
    separations: &'static [Separation],
    /// The filter that is pictured, and the separations of its partners.
    pictured: (Pair, [Separation; 4]),
}

impl Study {
    /// For each separation, the bits and rank correlation in the natural signals and then in the noise.
    fn measure(&self, run: &Run) -> Result<Vec<[[f64; 2]; 2]>> {
        let noise = std::slice::from_ref(&self.noise);
        let mean = |all, apart| dependences(all, apart, run).map(|found| means(&found, |rank| rank));
        let both = |&apart| Ok([mean(&self.natural, apart)?, mean(noise, apart)?]);
        self.separations.iter().map(both).collect()
    }

    fn rows(&self, found: &[[[f64; 2]; 2]]) -> Vec<Vec<String>> {
        let row = |(&separation, both): (&Separation, &[[f64; 2]; 2])| {
            let figures = both.iter().flat_map(|[bits, rank]| [format!("{bits:.4}"), format!("{rank:.3}")]);
            [self.signal.into(), name(separation, self.noise.has_maps())].into_iter().chain(figures).collect()
        };
        self.separations.iter().zip(found).map(row).collect()
    }

    fn decline(&self, found: &[[[f64; 2]; 2]]) -> Chart {
        let in_image = self.noise.has_maps();
        let series = [self.signal, "white noise"].into_iter().enumerate().map(|(which, label)| {
            let points =
                self.separations.iter().zip(found).filter_map(|(separation, both)| match *separation {
                    Shift(apart) => Some((apart as f64, both[which][0])),
                    Channels(apart) if !in_image => Some((apart as f64, both[which][0])),
                    _ => None,
                });
            Series { label, points: points.collect(), style: Style::Line }
        });
        let across = if in_image { "shift, in places of the band" } else { "channels apart" };
        Chart { axes: [across, "dependence, in bits"].map(String::from), series: series.collect() }
    }

    fn draw(&self, found: &[[[f64; 2]; 2]], findings: &mut Findings) -> Result<()> {
        let (signal, (pair, separations), in_image) = (self.signal, self.pictured, self.noise.has_maps());
        let bow_tie = |responses: &Responses, separation| {
            let [given, response] = responses.pair(Pair { separation, ..pair })?;
            BowTie::new(given.view(), response.view(), &Binning::default())
        };
        let mut panel = |file: String, caption: String, bow_tie: &BowTie| -> Panel {
            let caption = format!("{caption}: {:.3} bits", bow_tie.dependence.bits);
            findings.picture(&format!("bow-ties-{signal}-{file}"), &caption, &bow_tie_picture(bow_tie))
        };
        let (mut by_signal, mut by_pair) = (Vec::new(), Vec::new());
        for (responses, number) in self.natural.iter().zip(1..=3) {
            by_signal.push(panel(
                number.to_string(),
                format!("{signal}, {number}"),
                &bow_tie(responses, pair.separation)?,
            ));
        }
        let [natural, noise] =
            [&self.natural[0], &self.noise].map(|responses| bow_tie(responses, pair.separation));
        let (natural, noise) = (natural?, noise?);
        by_signal.push(panel("noise".into(), "white noise".into(), &noise));
        for (separation, number) in separations.into_iter().zip(1..) {
            by_pair.push(panel(
                format!("pair-{number}"),
                name(separation, in_image),
                &bow_tie(&self.natural[0], separation)?,
            ));
        }
        let charts = [
            ("slices", format!("Vertical slices: {signal}, 1"), slices_chart(&natural)),
            ("noise-slices", "Vertical slices: white noise".into(), slices_chart(&noise)),
            ("separation", "The mean over all signals and filters".into(), self.decline(found)),
        ];
        let [natural, noise, decline] = charts.map(|(file, caption, chart)| {
            findings.chart(&format!("bow-ties-{signal}-{file}"), &caption, &chart)
        });
        by_signal.extend([natural, noise]);
        by_pair.push(decline);
        let text = format!(
            "Each column is the histogram of one response where the other, {}, has that value. Its peak is made white.",
            name(pair.separation, in_image)
        );
        findings.page.sections.extend([
            Section::new(format!("One pair of filters, on {signal} and noise"), text, by_signal),
            Section::new(
                format!("Different pairs, on {signal}"),
                "The pictures are of the first signal.",
                by_pair,
            ),
        ]);
        Ok(())
    }
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let mut studies = vec![Study {
        signal: "photographs",
        natural: signals::scenes(effort, run)?,
        noise: pyramid(&white_noise((1, 1024, 1024), run), run)?,
        separations: &IN_IMAGES,
        pictured: (
            Pair { level: 1, channel: 0, separation: Shift(2) },
            [Shift(4), Shift(32), Channels(2), Parent],
        ),
    }];
    let mut method = format!(
        "{MEASURE} The {} photographs are from {}, in log intensity, through the two finest scales of a steerable pyramid \
         with 4 orientations. Shifts are to the right, in places of the band. ",
        studies[0].natural.len(),
        effort.scenes_name
    );
    let (speech, rate) = (signals::speech(effort, run)?, signals::sample_rate(effort.speech));
    if speech.is_empty() {
        method += NO_SPEECH;
    } else {
        method += &format!("The {} recordings of speech go through 32 gammatones.", speech.len());
        studies.push(Study {
            signal: "speech",
            natural: speech,
            noise: gammatones(white_noise(240_000, run).view(), rate, run)?,
            separations: &IN_SOUNDS,
            pictured: (Pair { level: 0, channel: 8, separation: Channels(2) }, [1, 4, 8, 16].map(Channels)),
        });
    }
    let found = studies.iter().map(|study| study.measure(run)).collect::<Result<Vec<_>>>()?;
    let header = [
        "signal",
        "other filter",
        "bits",
        "rank correlation",
        "bits in white noise",
        "rank correlation in it",
    ];
    let rows = studies.iter().zip(&found).flat_map(|(study, found)| study.rows(found));
    let mut findings = Findings::new(
        "Bow-ties",
        method,
        [header.map(String::from).into()].into_iter().chain(rows).collect(),
    );
    findings.page.lead = "The responses of linear filters to natural signals are not independent.".into();
    studies.iter().zip(&found).try_for_each(|(study, found)| study.draw(found, &mut findings))?;
    Ok(findings)
}

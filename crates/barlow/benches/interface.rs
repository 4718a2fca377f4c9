//! The jobs of `benches/run.py interfaces`, through Rust.

use std::time::Instant;

use barlow::{Data, InferOptions, Result, Run, datasets::Bars, model::Kind, prelude::*, rectified::Options};

fn timed<T>(rows: usize, name: &str, job: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let result = job();
    println!("{rows} rows, {name}, Rust: {:.3} s", start.elapsed().as_secs_f64());
    result
}

fn fit_and_transform(kind: &str, rows: usize, data: &Data) -> Result<()> {
    let (fit, run) = (Kind::named(kind)?.fit, Run::seeded(0));
    let model =
        timed(rows, &format!("{kind} fit"), || fit(&Default::default(), &Default::default(), data, &run))?;
    timed(rows, &format!("{kind} transform"), || model.transform(data, &run)).map(drop)
}

fn main() -> Result<()> {
    for rows in [1000, 30_000] {
        let (data, run) = (Data::rows(Bars::default().generate(rows, 9)?.0)?, Run::seeded(0));
        let net = timed(rows, "fit", || Options::default().fit(&data, &run))?;
        timed(rows, "infer", || net.infer(&data, &InferOptions::default(), &run))?;
        timed(rows, "score", || net.likelihood(&data, &run))?;
        timed(rows, "sample", || net.sample(rows, &run))?;
    }
    for rows in [2000, 100_000] {
        // Cubes have heavy tails.
        let data = Data::rows(Bars::default().generate(rows, 9)?.0.powi(3))?;
        for kind in ["ica", "sparse-coding", "scale-mixture", "variance-hierarchy"] {
            fit_and_transform(kind, rows, &data)?;
        }
    }
    for rows in [1000, 30_000] {
        let data = Data::rows(Bars::default().generate(rows, 9)?.0.mapv(|x| f64::from(x > 0.4)))?;
        for kind in ["boltzmann-machine", "logistic-net", "helmholtz-machine"] {
            fit_and_transform(kind, rows, &data)?;
        }
    }
    Ok(())
}

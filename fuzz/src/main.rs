//! Feeds every reader, and the model loader. An input's first byte picks its extension and options.
#![no_main]

use barlow::{Data, Run};
use barlow_formats::{Input, ReadOptions, model_file};

const NAMES: [&str; 6] = ["a.csv", "a.mat", "a.npz", "a.idx", "a", "a.safetensors"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let name = NAMES[usize::from(choice & 7) % NAMES.len()];
    let run = Run { threads: Some(1), ..Run::seeded(0) };
    if name == "a.safetensors" {
        let Ok(model) = model_file::from_bytes(bytes) else { return };
        model.parameters();
        model.preparation().layout().row_shape();
        if let Ok(samples) = model.as_sample().and_then(|model| model.sample(1, &run)) {
            Data::rows(samples.data).and_then(|data| model.transform(&data, &run)).ok();
        }
        return;
    }
    let options = ReadOptions {
        transpose: choice & 8 != 0,
        keep_text: choice & 16 != 0,
        variable: (choice & 32 != 0).then(|| "X".into()),
        columns: (choice & 64 != 0).then(|| vec!["1:2".into()]),
        ..ReadOptions::default()
    };
    // A sparse matrix may rightly be huge.
    if let Ok(input) = Input::from_bytes(&[(name, bytes)], &options)
        && input.clone().into_arrays().all(|array| array.shape().iter().product::<usize>() < 1 << 20)
    {
        input.describe().ok();
    }
});

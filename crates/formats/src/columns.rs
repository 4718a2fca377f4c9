//! Choosing columns by name or number.

use std::collections::HashMap;

use crate::error::Parsed;

/// The start of a list of names, for a message.
pub(crate) fn listing(names: Option<&[String]>) -> String {
    names.map_or(String::new(), |names| format!("; its columns begin {:?}", &names[..names.len().min(30)]))
}

/// The places of `wanted`. Each is a name, a number from 1, or a range of either, as in `2:5` or `A1:O5`.
pub(crate) fn choose(wanted: &[String], names: Option<&[String]>, width: usize) -> Parsed<Vec<usize>> {
    let mut places = HashMap::<&str, Vec<usize>>::new();
    names
        .unwrap_or_default()
        .iter()
        .zip(0..)
        .for_each(|(name, place)| places.entry(name).or_default().push(place));
    let one = |text: &str| match places.get(text.trim()).map(Vec::as_slice) {
        Some(&[place]) => Ok(place),
        Some(_) => Err(format!("it has several columns called {text:?}; choose them by number")),
        None => {
            let numbered = text.trim().parse().ok().filter(|number| (1..=width).contains(number));
            numbered
                .map(|number: usize| number - 1)
                .ok_or_else(|| format!("it has no column {text:?} among its {width}{}", listing(names)))
        }
    };
    let range = |text: &str| {
        let (first, last) = text.split_once(':').or(text.split_once('-'))?;
        Some(one(first).ok()?..=one(last).ok()?).filter(|range| !range.is_empty())
    };
    let mut chosen = Vec::new();
    for text in wanted {
        chosen.extend(one(text).map(|place| place..=place).or_else(|problem| range(text).ok_or(problem))?);
    }
    let mut seen = vec![false; width];
    if let Some(twice) = chosen.iter().find(|&&place| std::mem::replace(&mut seen[place], true)) {
        return Err(format!("column {} is chosen twice", twice + 1).into());
    }
    if chosen.is_empty() { Err("no columns were chosen".into()) } else { Ok(chosen) }
}

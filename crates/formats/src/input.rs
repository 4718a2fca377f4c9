//! From paths to data.

use std::path::{Path, PathBuf};

use barlow::Data;
use ndarray::{Array2, ArrayD, Axis, Ix2, Ix3, stack};
use rayon::prelude::*;

use crate::{Error, Result, error::parse_file, images, npy, table};

/// What settles a table that is ambiguous.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The columns to read, by name or counting from 1.
    pub columns: Option<Vec<String>>,
    /// The columns to read if none are chosen and the table has a header: those of a model, say.
    pub expected: Option<Vec<String>>,
    /// Whether the first row holds names.
    pub header: Option<bool>,
}

/// A table, or images.
#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// Rows of observations.
    Table {
        /// NaN marks a missing value.
        values: Array2<f64>,
        /// The columns' names.
        names: Option<Vec<String>>,
    },
    /// Grey images.
    Images {
        /// In their stored units.
        images: Vec<Array2<f64>>,
        /// Where each came from.
        names: Vec<String>,
    },
}

/// What some files hold, and how they were read.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// The data.
    pub contents: Contents,
    /// Whatever was skipped or converted.
    pub notes: Vec<String>,
}

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Input {
    /// Reads files, and the images in folders. Tables are stacked; images are listed.
    pub fn read(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Self> {
        let (mut files, mut notes) = (Vec::new(), Vec::new());
        for path in paths.iter().map(AsRef::as_ref) {
            if path.is_dir() {
                files.extend(images_in(path, &mut notes)?)
            } else {
                files.push(path.to_owned())
            }
        }
        let parts: Vec<_> = files.par_iter().map(|path| Self::of_file(path, options)).collect();
        let (mut all, mut depth): (Option<Contents>, _) = (None, None);
        for (path, part) in files.iter().zip(parts) {
            let (part, bits) = part?;
            if let Some(bits) = bits
                && let (first, other) = *depth.get_or_insert((bits, path))
                && first != bits
            {
                let problem = format!(
                    "it has {bits} bits a sample and {} has {first}, so their values are not on one scale",
                    other.display()
                );
                return Err(Error::contents(path, problem));
            }
            notes.extend(part.notes);
            match &mut all {
                Some(all) => all
                    .append(part.contents)
                    .map_err(|problem| Error::contents(path, format!("{problem} {}", files[0].display())))?,
                None => all = Some(part.contents),
            }
        }
        notes.dedup();
        Ok(Self {
            contents: all.ok_or_else(|| Error::contents(Path::new("input"), "no files were given"))?,
            notes,
        })
    }

    /// With the bits in each sample, if it is an image file.
    fn of_file(path: &Path, options: &ReadOptions) -> Result<(Self, Option<usize>)> {
        let mut bits = None;
        let (extension, mut notes) = (extension(path), Vec::new());
        let stack = |images: Vec<Array2<f64>>| {
            let name = |index| {
                if images.len() == 1 {
                    path.display().to_string()
                } else {
                    format!("{} [{index}]", path.display())
                }
            };
            Contents::Images { names: (1..=images.len()).map(name).collect(), images }
        };
        if table::EXTENSIONS.contains(&extension.as_str()) {
            return Ok((parse_file(path, |bytes| table::parse(bytes, options))?, None));
        }
        if options.columns.is_some() {
            return Err(Error::contents(path, "columns can be chosen only from CSV and TSV files"));
        }
        let contents = if extension == "npy" {
            let array = parse_file(path, npy::parse)?;
            match array.ndim() {
                _ if array.is_empty() => return Err(Error::contents(path, "its array is empty")),
                1 => Contents::Table {
                    values: array.insert_axis(Axis(1)).into_dimensionality().expect("two axes"),
                    names: None,
                },
                2 => Contents::Table {
                    values: array.into_dimensionality::<Ix2>().expect("two axes"),
                    names: None,
                },
                3 => stack(
                    array
                        .into_dimensionality::<Ix3>()
                        .expect("three axes")
                        .outer_iter()
                        .map(|image| image.to_owned())
                        .collect(),
                ),
                axes => {
                    return Err(Error::contents(
                        path,
                        format!("it has {axes} axes; a table has 2, and a stack of images 3"),
                    ));
                }
            }
        } else if images::EXTENSIONS.contains(&extension.as_str()) {
            let pages = parse_file(path, images::parse)?;
            bits = Some(pages[0].bits);
            if pages.iter().any(|page| page.was_colour) {
                notes.push("turned colour into grey".into());
            }
            stack(pages.into_iter().map(|page| page.pixels).collect())
        } else {
            std::fs::metadata(path).map_err(Error::system(path))?;
            let known = [&["npy"][..], &table::EXTENSIONS, &images::EXTENSIONS].concat().join(", ");
            return Err(Error::contents(
                path,
                format!("its extension is none of those that can be read ({known})"),
            ));
        };
        Ok((Self { contents, notes }, bits))
    }

    /// The contents, for a model.
    pub fn data(&self) -> barlow::Result<Data<'_>> {
        match &self.contents {
            Contents::Table { values, names: Some(names) } => Data::named_rows(values.view(), names.clone()),
            Contents::Table { values, names: None } => Data::rows(values.view()),
            Contents::Images { images, names } => {
                Data::images(images.iter().map(|image| image.view().into()).collect(), Some(names.clone()))
            }
        }
    }
}

impl Contents {
    fn append(&mut self, other: Self) -> std::result::Result<(), &'static str> {
        match (self, other) {
            (Self::Images { images, names }, Self::Images { images: more, names: more_names }) => {
                images.extend(more);
                names.extend(more_names);
            }
            (Self::Table { values, names }, Self::Table { values: more, names: more_names }) => {
                if *names != more_names || values.ncols() != more.ncols() {
                    return Err("its columns differ from those of");
                }
                values.append(Axis(0), more.view()).expect("equal widths");
            }
            _ => return Err("tables and images cannot be mixed, and it is not of the same sort as"),
        }
        Ok(())
    }
}

/// A folder's image files, in order of name.
fn images_in(folder: &Path, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let entries =
        std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(Error::system(folder))?;
    files.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    let visible = files.len();
    files.retain(|path| path.is_file() && images::EXTENSIONS.contains(&extension(path).as_str()));
    if files.is_empty() {
        return Err(Error::contents(
            folder,
            format!("the folder has no images ({})", images::EXTENSIONS.join(", ")),
        ));
    }
    if files.len() < visible {
        notes.push(format!(
            "passed over what is not PNG, JPEG, TIFF or PNM in {} ({} of {visible} entries)",
            folder.display(),
            visible - files.len()
        ));
    }
    files.sort();
    Ok(files)
}

/// One file as an array of its own shape. The pages of an image file lie along the first axis.
pub fn read_array(path: &Path, options: &ReadOptions) -> Result<ArrayD<f64>> {
    if extension(path) == "npy" && options.columns.is_none() {
        return parse_file(path, npy::parse);
    }
    match Input::read(&[path], options)?.contents {
        Contents::Table { values, .. } => Ok(values.into_dyn()),
        Contents::Images { mut images, .. } if images.len() == 1 => Ok(images.remove(0).into_dyn()),
        Contents::Images { images, .. } => {
            let views: Vec<_> = images.iter().map(|image| image.view()).collect();
            Ok(stack(Axis(0), &views)
                .map_err(|_| Error::contents(path, "its images differ in size"))?
                .into_dyn())
        }
    }
}

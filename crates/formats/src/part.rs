//! One file's array, made ready for a model.

use barlow::{Depth, Encoding, StackAxis, Values};
use bytemuck::Pod;
use ndarray::{Array4, ArrayView4, ArrayViewD, Axis, s};

use crate::{
    Array,
    Element::{self, Bool, Float, Signed, Unsigned},
    ReadOptions, Reading, Sheet,
    error::Parsed,
    read::{Colours, Meaning},
};

/// Whole numbers up to this size are exact in double precision.
const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub array: Array,
    /// The type that the file had.
    pub stored: Element,
    /// For images: where the array counts them, and how many channels are not transparency.
    pub images: Option<(StackAxis, usize)>,
    pub encoding: Option<Encoding>,
    pub names: Option<Vec<String>>,
    pub sheet: Option<Sheet>,
    pub notes: Vec<String>,
}

impl Part {
    pub fn new(reading: Reading, options: &ReadOptions) -> Parsed<Self> {
        let Reading { array, names, notes, meaning } = reading;
        let (shape, stored) = (array.shape().to_vec(), array.element());
        if shape.contains(&0) || shape.len() > 4 {
            return Err(format!(
                "its shape is {shape:?}, but a table has 2 axes and images have up to 4, none of them empty"
            )
            .into());
        }
        let mut part =
            Self { array: array.padded(2), stored, images: None, encoding: None, names, sheet: None, notes };
        let depth = match stored {
            Unsigned(1) => Some(Depth::U8),
            Unsigned(2) => Some(Depth::U16),
            Signed(2) => Some(Depth::I16),
            Signed(4) => Some(Depth::I32),
            Float(_) => Some(Depth::Float),
            _ => None,
        };
        match meaning {
            Meaning::Text(sheet) => part.sheet = Some(sheet),
            Meaning::Sound { sample_rate } => {
                part.encoding = depth.map(|depth| Encoding { depth, sample_rate: Some(sample_rate) })
            }
            Meaning::Images { stack, colours } => {
                let within_one =
                    || part.array.view::<f32>().is_some_and(|all| !all.iter().any(|x| x.abs() > 1.0));
                // Other signed and floating-point images are measurements, on no particular scale.
                let is_scale = |depth: &Depth| {
                    matches!(depth, Depth::U8 | Depth::U16) || (stored == Float(4) && within_one())
                };
                part.encoding = depth.filter(is_scale).map(|depth| Encoding { depth, sample_rate: None });
                part.paint(stack, &colours)?;
            }
            Meaning::Numbers(usual) if shape.len() > 2 || options.stack_axis.is_some() => {
                let stack = options.stack_axis.or(usual.judge(&shape)).filter(|&axis| shape.len() < 4 || axis != StackAxis::None).ok_or_else(|| {
                    format!("an array of shape {shape:?} could count its images along either end; say which with --stack-axis first or last")
                })?;
                part.images = Some((stack, usize::MAX));
                if options.stack_axis.is_none() {
                    part.notes.push(match stack {
                        StackAxis::First => format!(
                            "took the first axis of {shape:?} to count the images; --stack-axis changes that"
                        ),
                        StackAxis::Last => format!(
                            "took the last axis of {shape:?} to count the images; --stack-axis changes that"
                        ),
                        StackAxis::None => {
                            format!("took {shape:?} for one colour image; --stack-axis changes that")
                        }
                    });
                }
            }
            Meaning::Numbers(_) => {}
        }
        if part.view().is_none() {
            part.array = part.array.widened()?;
        }
        if matches!(stored, Signed(8) | Unsigned(8))
            && part.array.view::<f64>().is_some_and(|all| all.iter().any(|x| x.abs() > LARGEST_EXACT))
        {
            part.notes.push("rounded whole numbers beyond 2^53 to double precision".into());
        }
        Ok(part)
    }

    /// Brings inks and palettes to red, green and blue.
    fn paint(&mut self, stack: StackAxis, colours: &Colours) -> Parsed<()> {
        self.images = Some((stack, if let &Colours::Leading(count) = colours { count } else { usize::MAX }));
        let level =
            |pixels: ArrayView4<f64>, (frame, y, x, channel): (usize, usize, usize, usize)| match colours {
                Colours::Palette(palette) => palette
                    .get(pixels[(frame, y, x, 0)] as usize)
                    .map_or(0.0, |colour| colour[channel].into()),
                _ => (255.0 - pixels[(frame, y, x, channel)]) * (255.0 - pixels[(frame, y, x, 3)]) / 255.0,
            };
        if !matches!(colours, Colours::Leading(_)) {
            let widened = self.array.clone().widened()?;
            let pixels = widened.view().and_then(|view| stack.frames(view)).expect("pages of pixels");
            let (frames, height, width, _) = pixels.dim();
            self.array = Array::of_floats(
                Array4::from_shape_fn((frames, height, width, 3), |place| level(pixels, place)).into_dyn(),
            );
            self.images = Some((StackAxis::First, 3));
            self.encoding = Some(Encoding { depth: Depth::U8, sample_rate: None });
        }
        Ok(())
    }

    fn typed<'a, T: Pod>(&'a self) -> Option<Values<'a>>
    where
        ArrayViewD<'a, T>: Into<Values<'a>>,
    {
        let view = self.array.view::<T>()?;
        let Some((stack, channels)) = self.images else { return Some(view.into()) };
        let frames = stack.frames(view)?;
        let kept = channels.min(frames.len_of(Axis(3)));
        Some(frames.slice_move(s![.., .., .., ..kept]).into_dyn().into())
    }

    /// `None` if the numbers must first be widened.
    pub fn view(&self) -> Option<Values<'_>> {
        match self.array.element() {
            Bool | Unsigned(1) => self.typed::<u8>(),
            Unsigned(2) => self.typed::<u16>(),
            Signed(2) => self.typed::<i16>(),
            Float(4) => self.typed::<f32>(),
            Float(8) => self.typed::<f64>(),
            _ => None,
        }
    }
}

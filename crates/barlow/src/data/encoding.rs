//! How a file stored its samples, which fixes their scale.

use serde::{Deserialize, Serialize};

/// The form of a sample in an image or sound file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    /// From 0 to 255.
    U8,
    /// From 0 to 65,535.
    U16,
    /// From -32,768 to 32,767.
    I16,
    /// The range of 32 signed bits, which 24-bit sound fills too.
    I32,
    /// From -1 to 1.
    Float,
}

impl Depth {
    /// The least and greatest sample.
    pub fn range(self) -> (f64, f64) {
        match self {
            Self::U8 => (0.0, u8::MAX.into()),
            Self::U16 => (0.0, u16::MAX.into()),
            Self::I16 => (i16::MIN.into(), i16::MAX.into()),
            Self::I32 => (i32::MIN.into(), i32::MAX.into()),
            Self::Float => (-1.0, 1.0),
        }
    }
}

/// What must agree for two files' values to be on one scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Encoding {
    /// The form of a sample.
    pub depth: Depth,
    /// Samples a second, for sound.
    pub sample_rate: Option<u32>,
}

impl std::fmt::Display for Encoding {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self.depth {
            Depth::U8 => "8-bit",
            Depth::U16 | Depth::I16 => "16-bit",
            Depth::I32 => "24- or 32-bit",
            Depth::Float => "floating-point",
        })?;
        self.sample_rate.map_or(Ok(()), |rate| write!(f, " at {rate} Hz"))
    }
}

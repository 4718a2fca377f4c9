//! The built-in photographs.

use crate::{Input, ReadOptions};

/// Who made the built-in photographs.
pub const PHOTOGRAPH_CREDITS: &str = "CC0 photographs from scikit-image: brick and gravel by CC0Textures, camera by \
    Lav Varshney, chelsea by Stefan van der Walt, coffee by Rachel Michetti, grass by linolafett.";

const FILES: [(&str, &[u8]); 6] = [
    ("brick", include_bytes!("../photographs/brick.png")),
    ("camera", include_bytes!("../photographs/camera.png")),
    ("chelsea", include_bytes!("../photographs/chelsea.png")),
    ("coffee", include_bytes!("../photographs/coffee.png")),
    ("grass", include_bytes!("../photographs/grass.png")),
    ("gravel", include_bytes!("../photographs/gravel.png")),
];

/// Six photographs in grey levels from 0 to 255. See [`PHOTOGRAPH_CREDITS`].
pub fn photographs() -> Input {
    Input::from_bytes(&FILES, &ReadOptions::default()).expect("built-in images are valid")
}

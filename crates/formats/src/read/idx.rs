//! IDX, the format of MNIST.

use crate::{Array, Element, bytes::Bytes, error::Parsed};

pub(super) fn array(mut bytes: Bytes) -> Parsed<Array> {
    let element = match bytes.take_number(3, true)? {
        0x08 => Element::Unsigned(1),
        0x09 => Element::Signed(1),
        0x0b => Element::Signed(2),
        0x0c => Element::Signed(4),
        0x0d => Element::Float(4),
        0x0e => Element::Float(8),
        code => return Err(format!("IDX has no type with the code {code}").into()),
    };
    let shape =
        (0..bytes.take_number(1, true)?).map(|_| bytes.take_number(4, true)).collect::<Parsed<_>>()?;
    let array = Array::take(&mut bytes, element, shape, true)?;
    // IDX has next to no signature, so a wrong length is the one sign of damage.
    if bytes.is_empty() { Ok(array) } else { Err("it holds more than its IDX header says".into()) }
}

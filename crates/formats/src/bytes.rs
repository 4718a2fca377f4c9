//! A file's bytes, or part of them, shared without copying.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    ops::{Deref, Range},
    path::{Path, PathBuf},
    sync::Arc,
};

use memmap2::Mmap;

use crate::error::Parsed;

/// The most that one file may unpack to (16 GiB). An array that is mapped has no such limit.
pub const MOST_BYTES: u64 = 1 << 34;

/// Smaller files are read, since a process can hold only so many maps.
const SMALLEST_MAP: u64 = 1 << 22;

const CUT_SHORT: &str = "it is cut short: a header claims more than the file holds";

/// Memory that holds an array.
#[derive(Debug)]
pub enum Buffer {
    /// Numbers of any type.
    Bytes(Vec<u8>),
    /// Double precision.
    Floats(Vec<f64>),
}

#[derive(Debug)]
enum Store {
    Mapped(Mmap, PathBuf),
    Owned(Buffer),
}

/// Reading through its `take` methods moves its start along.
#[derive(Clone, Debug)]
pub(crate) struct Bytes {
    store: Arc<Store>,
    range: Range<usize>,
}

impl Store {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(map, _) => map,
            Self::Owned(Buffer::Bytes(bytes)) => bytes,
            Self::Owned(Buffer::Floats(floats)) => bytemuck::cast_slice(floats),
        }
    }
}

impl From<Store> for Bytes {
    fn from(store: Store) -> Self {
        Self { range: 0..store.bytes().len(), store: Arc::new(store) }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Store::Owned(Buffer::Bytes(bytes)).into()
    }
}

impl From<Vec<f64>> for Bytes {
    fn from(floats: Vec<f64>) -> Self {
        Store::Owned(Buffer::Floats(floats)).into()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.store.bytes()[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Bytes {
    pub fn open(path: &Path) -> std::io::Result<Self> {
        if path.metadata()?.len() < SMALLEST_MAP {
            return Ok(std::fs::read(path)?.into());
        }
        // SAFETY: sound unless another process changes the file while it is mapped, which the manual
        // rules out. Barlow itself replaces files by renaming, and that leaves a map whole.
        #[expect(unsafe_code)]
        let map = unsafe { Mmap::map(&File::open(path)?) }?;
        Ok(Store::Mapped(map, path.into()).into())
    }

    /// All that a decompressor yields. Memory grows only as bytes arrive.
    pub fn unpack(reader: impl Read) -> Parsed<Self> {
        let mut bytes = Vec::new();
        reader
            .take(MOST_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| format!("its compressed data is damaged or cut short ({error})"))?;
        check_size(bytes.len() as u64)?;
        Ok(bytes.into())
    }

    pub fn take(&mut self, count: usize) -> Parsed<Self> {
        if count > self.len() {
            return Err(CUT_SHORT.into());
        }
        self.range.start += count;
        Ok(Self { store: self.store.clone(), range: self.range.start - count..self.range.start })
    }

    /// An unsigned number of `size` bytes.
    pub fn take_number(&mut self, size: usize, big_endian: bool) -> Parsed<usize> {
        let (bytes, join) = (self.take(size)?, |sum: u64, &byte: &u8| sum << 8 | u64::from(byte));
        Ok(if big_endian { bytes.iter().fold(0, join) } else { bytes.iter().rev().fold(0, join) }
            .try_into()?)
    }

    /// Memory of its own, with never two copies held at once.
    pub fn into_buffer(self) -> std::io::Result<Buffer> {
        match Arc::try_unwrap(self.store) {
            Ok(Store::Owned(Buffer::Bytes(mut bytes))) => {
                bytes.truncate(self.range.end);
                bytes.drain(..self.range.start);
                Ok(Buffer::Bytes(bytes))
            }
            Ok(Store::Owned(floats)) => Ok(floats),
            Ok(Store::Mapped(_, path)) => {
                let (mut file, mut bytes) =
                    (File::open(path)?, zeros(self.range.len()).map_err(std::io::Error::other)?);
                file.seek(SeekFrom::Start(self.range.start as u64))?;
                file.read_exact(&mut bytes)?;
                Ok(Buffer::Bytes(bytes))
            }
            Err(shared) => Ok(Buffer::Bytes(shared.bytes()[self.range].to_vec())),
        }
    }
}

pub(crate) fn check_size(bytes: u64) -> Parsed<()> {
    if bytes > MOST_BYTES {
        return Err(format!(
            "it unpacks to more than the limit of {} GiB; split it, or save it as .npy",
            MOST_BYTES >> 30
        )
        .into());
    }
    Ok(())
}

/// Refuses a size that a file could not hold even at this `ratio` of compression.
pub(crate) fn check_claim(claimed: u64, file: &[u8], ratio: u64) -> Parsed<()> {
    if claimed > file.len() as u64 * ratio { Err(CUT_SHORT.into()) } else { check_size(claimed) }
}

/// An error rather than an abort, if memory is short.
pub(crate) fn zeros<T: bytemuck::Zeroable>(count: usize) -> Parsed<Vec<T>> {
    let values: Vec<T> =
        bytemuck::try_zeroed_vec(count).map_err(|()| "there is not enough memory to hold it")?;
    // Filling small pages one by one would cost as much as parsing.
    #[cfg(target_os = "linux")]
    if let Some(length) = size_of_val(&values[..]).checked_sub(SMALLEST_MAP as usize) {
        let start = values.as_ptr().cast::<u8>().map_addr(|address| address.next_multiple_of(1 << 21));
        // SAFETY: the range lies within the allocation, and this advice never changes its contents.
        #[expect(unsafe_code)]
        unsafe {
            libc::madvise(start.cast_mut().cast(), length, libc::MADV_HUGEPAGE)
        };
    }
    Ok(values)
}

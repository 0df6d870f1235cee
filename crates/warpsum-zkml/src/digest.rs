//! BLAKE3 of a buffer, where it lies.

use warpsum_device::{Buffer, Grid, Plain, Result, Span, SpanMut, Stream, kernel};

const CHUNK_BYTES: usize = 1024;

type Chain = [u32; 8];

kernel! {
    unsafe struct HashChunks<'a> {
        bytes: Span<'a, u8>,
        chains: SpanMut<'a, Chain>,
    }

    unsafe struct HashParents<'a> {
        children: Span<'a, Chain>,
        parents: SpanMut<'a, Chain>,
    }
}

/// `values` fill one or more whole words.
pub(crate) fn on_device<T: Plain>(values: &Buffer<T>, stream: &Stream) -> Result<blake3::Hash> {
    let bytes = values.span().flatten::<u8>();
    let mut chains = stream.alloc(bytes.len().div_ceil(CHUNK_BYTES))?;
    let grid = Grid::Threads(chains.len());
    stream.launch(&HashChunks { bytes, chains: chains.span_mut() }, grid)?;
    while chains.len() > 1 {
        let mut parents = stream.alloc(chains.len().div_ceil(2))?;
        let grid = Grid::Threads(parents.len());
        stream
            .launch(&HashParents { children: chains.span(), parents: parents.span_mut() }, grid)?;
        chains = parents;
    }
    Ok(blake3::Hash::from_bytes(bytemuck::cast(chains.to_vec()?[0])))
}

pub(crate) fn on_host(values: &[impl bytemuck::NoUninit]) -> blake3::Hash {
    blake3::Hasher::new().update_rayon(bytemuck::cast_slice(values)).finalize()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_equals_the_blake3_crates_around_every_boundary_of_its_tree() -> Result<()> {
        let stream = Stream::global()?;
        for words in [1, 15, 16, 17, 255, 256, 257, 512, 513, 768, 5 * 256 + 3, 100_003] {
            let values = Vec::from_iter((0..words).map(|i: u32| i.wrapping_mul(0x9e37_79b9)));
            assert_eq!(
                on_device(&stream.upload(&values)?, &stream)?,
                on_host(&values),
                "{words} words"
            );
        }
        Ok(())
    }
}

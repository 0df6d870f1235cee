use crate::{Error, Grid, Result, Span, SpanMut, Stream, kernel};

kernel! {
    unsafe struct SelfTest<'a> {
        values: Span<'a, u32>,
        reversed: SpanMut<'a, u32>,
        total: SpanMut<'a, u64>,
    }
}

const BLOCK: usize = 128;
const BLOCKS: usize = 37;

impl Stream {
    /// Runs a small kernel that uses shared memory, barriers and atomics, and checks its result.
    pub fn self_test(&self) -> Result<()> {
        let values: Vec<u32> = (0..(BLOCK * BLOCKS) as u32).map(u32::reverse_bits).collect();
        let uploaded = self.upload(&values)?;
        let (mut reversed, mut total) = (self.alloc(values.len())?, self.zeros(1)?);
        let kernel = SelfTest {
            values: uploaded.span(),
            reversed: reversed.span_mut(),
            total: total.span_mut(),
        };
        self.launch(&kernel, Grid::Blocks(BLOCKS))?;

        let expected = values.chunks(BLOCK).flat_map(|block| block.iter().rev());
        let sum: u64 = values.iter().map(|&value| u64::from(value)).sum();
        if reversed.to_vec()?.iter().eq(expected) && total.to_vec()? == [sum] {
            Ok(())
        } else {
            Err(Error::Kernel { name: "SelfTest".into(), problem: "gave a wrong result".into() })
        }
    }
}

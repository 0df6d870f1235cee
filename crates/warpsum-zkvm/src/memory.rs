//! A guest's memory, no longer than the part that it uses.

use std::ops::Range;

use openvm_circuit::{
    arch::{
        ADDR_SPACE_OFFSET, DEFAULT_BLOCK_SIZE, MemoryConfig,
        hasher::{Hasher, poseidon2::vm_poseidon2_hasher},
        instructions::{exe::SparseMemoryImage, riscv::RV32_MEMORY_AS},
    },
    system::{
        TouchedMemory,
        memory::{
            AddressMap, CHUNK,
            online::{GuestMemory, LinearMemory, MemoryBackend, PAGE_SIZE},
        },
    },
};
use openvm_stark_backend::p3_field::{PrimeCharacteristicRing, PrimeField32};
use rayon::prelude::*;

use crate::{Digest, Error, F, Result};

const MAIN: usize = RV32_MEMORY_AS as usize;

/// The runs of pages that are not all zero.
pub(crate) fn used_runs(bytes: &[u8]) -> Vec<Range<usize>> {
    let used = |(page, bytes): (usize, &[u8])| {
        (*bytes != [0; PAGE_SIZE][..bytes.len()])
            .then(|| page * PAGE_SIZE..page * PAGE_SIZE + bytes.len())
    };
    let pages: Vec<_> =
        bytes.par_chunks(PAGE_SIZE).with_min_len(1 << 10).enumerate().filter_map(used).collect();
    let runs = pages.chunk_by(|page, next| page.end == next.start);
    runs.map(|run| run[0].start..run[run.len() - 1].end).collect()
}

/// How many cells of an address space it takes to hold every block that a segment touched.
pub(crate) fn touched_len(touched: &TouchedMemory<F>, space: usize) -> usize {
    let end = touched.partition_point(|&((other, _), _)| other as usize <= space);
    let last = touched[..end].last().filter(|((other, _), _)| *other as usize == space);
    last.map_or(0, |((_, pointer), _)| *pointer as usize + DEFAULT_BLOCK_SIZE)
}

/// OpenVM's memory, with its main address space cut to a power of two. The rest is zero.
///
/// The chips copy and hash all that they are given, and few guests use a hundredth of 512 MiB.
pub(crate) struct Image(GuestMemory);

impl Image {
    fn empty(config: &MemoryConfig) -> Self {
        let mut memory = AddressMap::from_mem_config(config);
        memory.mem[MAIN] = MemoryBackend::new(0);
        Self(GuestMemory::new(memory))
    }

    /// Refuses a program whose data does not fit the VM, since OpenVM writes it unchecked.
    pub(crate) fn check_fits(config: &MemoryConfig, data: &SparseMemoryImage) -> Result<()> {
        let outside = |&&(space, address): &&(u32, u32)| {
            config
                .addr_spaces
                .get(space as usize)
                .is_none_or(|cells| address as usize >= cells.num_cells)
        };
        data.keys().find(outside).map_or(Ok(()), |(space, address)| {
            Err(Error::Program(format!(
                "the VM has no address {address:#x} in space {space} for its data"
            )))
        })
    }

    /// The memory that a program starts with.
    pub(crate) fn initial(config: &MemoryConfig, data: &SparseMemoryImage) -> Self {
        let mut image = Self::empty(config);
        let last = data.range((RV32_MEMORY_AS, 0)..(RV32_MEMORY_AS + 1, 0)).next_back();
        image.grow(last.map_or(0, |((_, address), _)| *address as usize + 1));
        image.0.memory.set_from_sparse(data);
        image
    }

    /// A copy of a memory, all of which it reads.
    pub(crate) fn of(config: &MemoryConfig, memory: &GuestMemory) -> Self {
        let mut image = Self::empty(config);
        for (space, cells) in memory.memory.mem.iter().enumerate() {
            let runs = used_runs(cells.as_slice());
            if space == MAIN {
                image.grow(runs.last().map_or(0, |run| run.end));
            }
            copy_runs(&mut image.0.memory.mem[space], cells, runs);
        }
        image
    }

    /// A copy that an interpreter can run on.
    pub(crate) fn to_full_size(&self, config: &MemoryConfig) -> GuestMemory {
        let mut full = AddressMap::from_mem_config(config);
        for (to, from) in full.mem.iter_mut().zip(&self.0.memory.mem) {
            copy_runs(to, from, used_runs(from.as_slice()));
        }
        GuestMemory::new(full)
    }

    pub(crate) fn memory(&self) -> &GuestMemory {
        &self.0
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.memory.mem.iter().map(|cells| cells.as_slice().len()).sum()
    }

    /// Makes room for what a segment touched.
    pub(crate) fn cover(&mut self, touched: &TouchedMemory<F>) {
        self.grow(touched_len(touched, MAIN));
    }

    /// Moves on to the end of the segment, once its blocks are covered.
    pub(crate) fn apply(&mut self, touched: &TouchedMemory<F>) {
        for &((space, pointer), block) in touched {
            let cells = &mut self.0.memory.mem[space as usize].as_mut_slice()[pointer as usize..];
            cells[..DEFAULT_BLOCK_SIZE]
                .copy_from_slice(&block.values.map(|value| value.as_canonical_u32() as u8));
        }
    }

    fn grow(&mut self, len: usize) {
        let main = &mut self.0.memory.mem[MAIN];
        if len > main.size() {
            let mut longer = MemoryBackend::new(len.next_power_of_two().max(CHUNK));
            copy_runs(&mut longer, main, used_runs(main.as_slice()));
            *main = longer;
        }
    }

    /// The root of OpenVM's memory tree. Only the paths to used pages are hashed.
    pub(crate) fn root(&self, config: &MemoryConfig) -> Digest {
        let (hasher, dimensions) = (vm_poseidon2_hasher::<F>(), config.memory_dimensions());
        let mut layer: Vec<(u64, Digest)> = Vec::new();
        for (space, cells) in self.0.memory.mem.iter().enumerate().skip(ADDR_SPACE_OFFSET as usize)
        {
            let chunks = cells.as_slice().as_chunks::<CHUNK>().0;
            let used = used_runs(cells.as_slice()).into_par_iter();
            layer.par_extend(used.flat_map(|run| run.start / CHUNK..run.end / CHUNK).map(
                |chunk| {
                    let leaf = dimensions.label_to_index((space as u32, chunk as u32));
                    (leaf, hasher.hash(&chunks[chunk].map(F::from_u8)))
                },
            ));
        }
        let mut unused = hasher.hash(&[F::ZERO; CHUNK]);
        for _ in 0..dimensions.overall_height() {
            let parent = |siblings: &[(u64, Digest)]| {
                let mut children = [unused; 2];
                siblings.iter().for_each(|&(index, digest)| children[index as usize % 2] = digest);
                (siblings[0].0 / 2, hasher.compress(&children[0], &children[1]))
            };
            layer = layer.par_chunk_by(|a, b| a.0 / 2 == b.0 / 2).map(parent).collect();
            unused = hasher.compress(&unused, &unused);
        }
        layer.first().map_or(unused, |&(_, root)| root)
    }
}

fn copy_runs(to: &mut MemoryBackend, from: &MemoryBackend, runs: Vec<Range<usize>>) {
    for run in runs {
        to.as_mut_slice()[run.clone()].copy_from_slice(&from.as_slice()[run]);
    }
}

#[cfg(test)]
mod tests {
    use openvm_circuit::system::memory::merkle::MerkleTree;
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn the_root_of_scattered_data_equals_openvms() {
        let mut config = MemoryConfig::default();
        config.addr_spaces[MAIN].num_cells = 1 << 17;
        for seed in 0..6 {
            let mut random = SmallRng::seed_from_u64(seed);
            let words = (0..seed * 3).map(|_| random.random::<u32>());
            let place = |word: u32| match word % 4 {
                0 => (1, word % 128),
                _ => (RV32_MEMORY_AS, (word >> 2) % (1 << (12 + seed))),
            };
            let data = words.map(|word| (place(word), (word >> 20) as u8)).collect();
            let mut whole = AddressMap::from_mem_config(&config);
            whole.set_from_sparse(&data);
            let hasher = vm_poseidon2_hasher::<F>();
            let expected = MerkleTree::from_memory(&whole, &config.memory_dimensions(), &hasher);
            assert_eq!(Image::initial(&config, &data).root(&config), expected.root());
            assert_eq!(Image::of(&config, &GuestMemory::new(whole)).root(&config), expected.root());
        }
    }
}

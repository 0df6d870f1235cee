//! Warpsum beside SP1's CPU code, on the device that `WARPSUM_DEVICE` names.

use anyhow::Result;
use downstream_sp1::{
    convert::{self, element},
    cpu, ours,
    shard::{Chip, Shard, challenger, core_chips},
};
use slop_algebra::AbstractField;
use slop_challenger::IopCtx;
use slop_symmetric::{CryptographicHasher, PseudoCompressionFunction};
use sp1_core_machine::riscv::RiscvAir;
use sp1_hypercube::air::MachineAir;
use sp1_primitives::{SP1Field, SP1GlobalContext};
use warpsum_device::{Compilation, Device, DeviceChoice, Stream};
use warpsum_field::Matrix;
use warpsum_hash::{Arithmetic, MerkleTree};

/// The chips take turns at the heights. SP1's prover needs a row wherever there is a preprocessed part.
fn assert_same_rounds(
    stream: &Stream,
    chips: Vec<Chip>,
    heights: &[usize],
    variables: u32,
) -> Result<()> {
    let with_height = |(chip, &height): (Chip, &usize)| {
        let least = usize::from(chip.preprocessed_width() > 0);
        (chip, height.max(least))
    };
    let shard =
        Shard::random(chips.into_iter().zip(heights.iter().cycle()).map(with_height), variables);
    let expected = cpu::prove(&shard, &cpu::columns_at_zeta(&shard), &mut challenger());
    let outcome = ours::Prover::new(stream, &shard)?.prove(&mut challenger())?;
    for (round, (ours, theirs)) in outcome.polynomials.iter().zip(&expected.polynomials).enumerate()
    {
        assert_eq!(ours, theirs, "round {round} at heights {heights:?}");
    }
    assert!(outcome == expected, "at heights {heights:?}");
    Ok(())
}

#[test]
fn every_round_of_the_core_chips_equals_the_cpu_provers_at_odd_even_and_tiny_heights() -> Result<()>
{
    let stream = Stream::global()?;
    for (heights, variables) in [
        (&[1][..], 1),
        (&[2, 1, 0], 1),
        (&[3, 4], 2),
        (&[1, 2, 3, 5, 0], 9),
        (&[37, 255, 1001], 10),
        (&[64, 30, 1024, 258], 10),
    ] {
        assert_same_rounds(&stream, core_chips(), heights, variables)?;
    }
    Ok(())
}

#[test]
fn so_does_every_round_of_every_other_chip() -> Result<()> {
    assert_same_rounds(&Stream::global()?, RiscvAir::machine().chips().to_vec(), &[5, 12, 1], 5)
}

#[test]
fn so_do_generated_kernels() -> Result<()> {
    let device = Device::open(DeviceChoice::from_env()?)?;
    device.set_compilation(Compilation::Eager);
    let mut chips = core_chips();
    chips.retain(|chip| ["Add", "Branch", "Byte", "Mul"].contains(&chip.name()));
    assert_eq!(chips.len(), 4);
    assert_same_rounds(&device.stream()?, chips, &[96, 500, 33], 9)
}

#[test]
fn row_hashes_and_roots_equal_sp1s() -> Result<()> {
    let (stream, (hasher, compressor)) =
        (Stream::global()?, SP1GlobalContext::default_hasher_and_compressor());
    let (height, width) = (256, 21);
    let cells = Vec::from_iter(SP1Field::from_canonical_u32(1 << 30).powers().take(height * width));
    let mut level = Vec::from_iter(cells.chunks(width).map(|row| hasher.hash_slice(row)));
    let digests = Vec::from_iter(level.iter().map(|digest| digest.map(element)));
    while level.len() > 1 {
        level = level.as_chunks().0.iter().map(|&pair| compressor.compress(pair)).collect();
    }

    let matrix =
        Matrix::from_rows(&stream, &Vec::from_iter(cells.into_iter().map(element)), height, width)?;
    for arithmetic in [Arithmetic::Integer, Arithmetic::Double] {
        let poseidon2 = convert::poseidon2()?.with_arithmetic(arithmetic);
        assert_eq!(poseidon2.hash_rows(&stream, &matrix)?.to_vec()?, digests);
        let tree = MerkleTree::new(&stream, &poseidon2, matrix.bit_reversed(&stream)?, 0)?;
        assert_eq!(tree.root(), level[0].map(element));
    }
    Ok(())
}

//! Extends a matrix to a coset, on the device and through Plonky3's DFT interface.

use p3_dft::{Radix2DitParallel, TwoAdicSubgroupDft};
use p3_field::{Field, PrimeCharacteristicRing};
use p3_matrix::{Matrix as _, dense::RowMajorMatrix};
use warpsum_device::{Result, Stream};
use warpsum_field::{Dft, KoalaBear as F, Matrix, Ntt};

fn main() -> Result<()> {
    let (stream, height, width) = (Stream::global()?, 1 << 12, 5);
    let values = RowMajorMatrix::new(F::from_u8(3).powers().collect_n(height * width), width);
    let expected = Radix2DitParallel::default()
        .coset_lde_batch(values.clone(), 1, F::GENERATOR)
        .to_row_major_matrix();

    let on_device = Matrix::from_rows(&stream, &values.values, height, width)?;
    let extended = Ntt::new(&stream, 13)?.extend(&on_device, 1, F::GENERATOR)?;
    assert!(extended.bit_reversed(&stream)?.to_rows(&stream)? == expected.values);

    let extended = Dft::new(&stream).coset_lde_batch(values, 1, F::GENERATOR);
    assert!(extended.to_row_major_matrix() == expected);
    println!(
        "{height} rows became {} on {}, both ways as in Plonky3",
        expected.height(),
        stream.device()
    );
    Ok(())
}

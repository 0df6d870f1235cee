//! One suite for every field, on the device that `WARPSUM_DEVICE` names.

use p3_dft::{Radix2DitParallel, TwoAdicSubgroupDft};
use p3_field::{BasedVectorSpace, PrimeCharacteristicRing};
use p3_matrix::{Matrix as _, bitrev::BitReversedMatrixView, dense::RowMajorMatrix};
use p3_util::reverse_slice_index_bits;
use warpsum_device::{Error, Result, Stream};
use warpsum_field::{
    Coefficients, DeviceField, Dft, Ext, Matrix, Ntt,
    multilinear::{EqSuffixes, eq_at_index, eq_table, fold, product_table},
    testing::{Inputs, extremes},
    univariate::{LagrangeBasis, dot, evaluate, subgroup_weights},
};

warpsum_field::for_each_field!(
    codewords_equal_plonky3s_for_every_plan_of_passes,
    an_extension_polynomial_encodes_as_its_four_coefficient_columns,
    many_short_columns_encode_as_plonky3s_do,
    a_codeword_comes_in_slabs_and_at_any_alignment,
    encoding_refuses_sizes_that_do_not_fit,
    the_dft_equals_plonky3s_in_both_directions_and_on_cosets,
    the_tallest_extension_of_two_passes_equals_plonky3s,
    rows_are_bit_reversed_on_both_sides_of_the_tile,
    rows_are_transposed_and_spaced_at_odd_sizes,
    eq_tables_equal_the_product_formula,
    a_product_table_of_squares_holds_powers,
    folds_equal_the_line_through_each_pair,
    lagrange_weights_evaluate_the_polynomial,
);

fn plonky3_codeword<F: DeviceField>(message: &[F], log_blowup: usize) -> Vec<F> {
    let mut padded = message.to_vec();
    padded.resize(message.len() << log_blowup, F::ZERO);
    let mut codeword = Radix2DitParallel::default().dft(padded);
    reverse_slice_index_bits(&mut codeword);
    codeword
}

fn codewords_equal_plonky3s_for_every_plan_of_passes<F: DeviceField>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(1));
    let ntt = Ntt::<F>::new(&stream, F::TWO_ADICITY.min(25))?;
    let small = (0..=18).map(|log_len| (log_len, log_len % 4, 3));
    let large = [(14, 1, 70), (21, 1, 3), (23, 0, 1), (24, 0, 1), (24, 1, 1), (25, 0, 1)];
    let possible = |&(log_len, log_blowup, _): &_| log_len + log_blowup <= F::TWO_ADICITY;
    for (log_len, log_blowup, width) in small.chain(large).filter(possible) {
        let messages = inputs.elements::<F>(width << log_len);
        let uploaded = stream.upload(&messages)?;
        let mut codewords = stream.alloc(messages.len() << log_blowup)?;
        let columns = Coefficients::columns(uploaded.span(), 1 << log_len);
        ntt.encode(columns, log_blowup, codewords.span_mut())?;
        let expected = messages.chunks(1 << log_len).flat_map(|m| plonky3_codeword(m, log_blowup));
        assert!(expected.eq(codewords.to_vec()?), "2^{log_len} with blowup 2^{log_blowup}");
    }
    Ok(())
}

/// There are enough for both passes to share a launch on any device.
fn many_short_columns_encode_as_plonky3s_do<F: DeviceField>() -> Result<()> {
    let stream = Stream::global()?;
    let ntt = Ntt::<F>::new(&stream, 20)?;
    for (log_len, rows, width) in [(15, 0..1 << 16, 131), (18, 3 << 18..4 << 18, 33)] {
        let messages = Inputs::new(4).elements::<F>(width << log_len);
        let (uploaded, mut slab) = (stream.upload(&messages)?, stream.alloc(width * rows.len())?);
        let columns = Coefficients::columns(uploaded.span(), 1 << log_len);
        ntt.encode_rows(columns, rows.clone(), slab.span_mut())?;
        let log_blowup = rows.end.ilog2() as usize - log_len;
        let part = |message| plonky3_codeword(message, log_blowup).split_off(rows.start);
        assert!(messages.chunks(1 << log_len).flat_map(part).eq(slab.to_vec()?), "2^{log_len}");
    }
    Ok(())
}

fn a_codeword_comes_in_slabs_and_at_any_alignment<F: DeviceField>() -> Result<()> {
    let stream = Stream::global()?;
    let ntt = Ntt::<F>::new(&stream, 17)?;
    for (log_len, rows) in [(10, 1 << 13), (13, 1 << 13), (15, 1 << 15), (14, 1 << 16)] {
        let message = Inputs::new(2).elements::<F>(1 << log_len);
        let (uploaded, mut slab) = (stream.upload(&message)?, stream.zeros(1 + rows)?);
        let columns = Coefficients::columns(uploaded.span(), message.len());
        for (index, expected) in plonky3_codeword(&message, 17 - log_len).chunks(rows).enumerate() {
            let range = index * rows..(index + 1) * rows;
            ntt.encode_rows(columns, range, slab.span_mut().slice(1..))?;
            assert!(slab.to_vec()?[1..] == *expected, "slab {index} of 2^{log_len}");
        }
        assert!(ntt.encode_rows(columns, 1..1 + rows, slab.span_mut().slice(1..)).is_err());
    }
    Ok(())
}

fn an_extension_polynomial_encodes_as_its_four_coefficient_columns<F: DeviceField>() -> Result<()> {
    let stream = Stream::global()?;
    let message = Inputs::new(2).extension_elements::<F>(1 << 9);
    let (uploaded, mut codewords) = (stream.upload(&message)?, stream.alloc(4 << 16)?);
    Ntt::new(&stream, 16)?.encode(
        Coefficients::extension(uploaded.span()),
        7,
        codewords.span_mut(),
    )?;
    let rows = RowMajorMatrix::<F>::new(Ext::flatten_to_base(message), 4);
    let columns = rows.transpose();
    let expected = columns.row_slices().flat_map(|column| plonky3_codeword(column, 7));
    assert!(expected.eq(codewords.to_vec()?));
    Ok(())
}

fn encoding_refuses_sizes_that_do_not_fit<F: DeviceField>() -> Result<()> {
    let stream = Stream::global()?;
    assert!(matches!(Ntt::<F>::new(&stream, F::TWO_ADICITY + 1), Err(Error::Shape(_))));
    let (ntt, messages) = (Ntt::<F>::new(&stream, 4)?, stream.zeros(12)?);
    for (len, log_blowup, output) in [(3, 0, 12), (0, 0, 12), (8, 0, 12), (4, 1, 12), (4, 3, 96)] {
        let (columns, mut output) =
            (Coefficients::columns(messages.span(), len), stream.alloc(output)?);
        assert!(matches!(ntt.encode(columns, log_blowup, output.span_mut()), Err(Error::Shape(_))));
    }
    Ok(())
}

fn the_dft_equals_plonky3s_in_both_directions_and_on_cosets<F: DeviceField>() {
    let (ours, theirs, mut inputs) =
        (Dft::<F>::default(), Radix2DitParallel::default(), Inputs::new(8));
    for (log_height, width, added_bits) in
        [(0, 3, 2), (1, 1, 0), (5, 37, 1), (12, 2, 3), (15, 3, 1), (4, 2, 1)]
    {
        let matrix = RowMajorMatrix::new(inputs.elements::<F>(width << log_height), width);
        let (input, shift) = (|| matrix.clone(), F::GENERATOR);
        let rows = |matrix: BitReversedMatrixView<_>| matrix.to_row_major_matrix();
        assert!(
            rows(ours.coset_dft_batch(input(), shift))
                == rows(theirs.coset_dft_batch(input(), shift))
        );
        assert!(ours.idft_batch(input()) == theirs.idft_batch(input()));
        assert!(ours.coset_idft_batch(input(), shift) == theirs.coset_idft_batch(input(), shift));
        let extended = rows(theirs.coset_lde_batch(input(), added_bits, shift));
        assert!(
            rows(ours.coset_lde_batch(input(), added_bits, shift)) == extended,
            "2^{log_height}"
        );
    }
}

fn the_tallest_extension_of_two_passes_equals_plonky3s<F: DeviceField>() {
    let column = RowMajorMatrix::new_col(Inputs::new(3).elements::<F>(1 << 24));
    let (added_bits, shift) = (usize::from(F::TWO_ADICITY > 24), F::GENERATOR);
    let ours = Dft::default().coset_lde_batch(column.clone(), added_bits, shift);
    assert!(
        ours.inner == Radix2DitParallel::default().coset_lde_batch(column, added_bits, shift).inner
    );
}

fn rows_are_bit_reversed_on_both_sides_of_the_tile<F: DeviceField>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(9));
    for log_height in [0, 3, 11, 12, 13, 17] {
        let mut values = inputs.elements::<F>(3 << log_height);
        let matrix = Matrix::from_columns(&stream, &values, 1 << log_height, 3)?;
        values.chunks_mut(1 << log_height).for_each(reverse_slice_index_bits);
        assert!(matrix.bit_reversed(&stream)?.to_columns()? == values, "2^{log_height}");
    }
    let odd = Matrix::<F>::new(stream.zeros(6)?, 6, 1)?;
    assert!(matches!(odd.bit_reversed(&stream), Err(Error::Shape(_))));
    assert!(matches!(Ntt::new(&stream, 5)?.extend(&odd, 1, F::ONE), Err(Error::Shape(_))));
    Ok(())
}

fn rows_are_transposed_and_spaced_at_odd_sizes<F: DeviceField>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(3));
    for (height, width) in [(1, 1), (1, 77), (1025, 1), (37, 33), (300, 65)] {
        let rows = RowMajorMatrix::new(inputs.elements::<F>(height * width), width);
        let matrix = Matrix::from_rows(&stream, &rows.values, rows.height(), width)?;
        assert_eq!(matrix.to_rows(&stream)?, rows.values);
        let columns = rows.transpose().values;
        assert_eq!(matrix.to_columns()?, columns);
        let spaced: Vec<F> = columns.iter().flat_map(|&x| [x, F::ZERO, F::ZERO]).collect();
        assert_eq!(matrix.spaced(&stream, 3)?.to_columns()?, spaced);
    }
    assert!(matches!(Matrix::from_rows(&stream, &[F::ONE; 5], 2, 2), Err(Error::Shape(_))));
    Ok(())
}

fn eq_tables_equal_the_product_formula<F: DeviceField>() -> Result<()> {
    let stream = Stream::global()?;
    let point = Inputs::new(4).extension_elements::<F>(13);
    let suffixes = EqSuffixes::new(&stream, &point)?;
    for variables in 0..=point.len() {
        let suffix = &point[point.len() - variables..];
        let expected: Vec<_> = (0..1 << variables).map(|y| eq_at_index(suffix, y)).collect();
        assert_eq!(eq_table(&stream, suffix)?.to_vec()?, expected);
        assert_eq!(stream.download(suffixes.of_last(variables))?, expected);
    }
    Ok(())
}

fn a_product_table_of_squares_holds_powers<F: DeviceField>() -> Result<()> {
    let z = Inputs::new(5).challenge::<F>();
    let factors: Vec<_> = (0..7).map(|i| [Ext::ONE, z.exp_power_of_2(i)]).collect();
    let powers: Vec<_> = z.powers().take(1 << 7).collect();
    assert_eq!(product_table(&Stream::global()?, &factors)?.to_vec()?, powers);
    Ok(())
}

fn folds_equal_the_line_through_each_pair<F: DeviceField>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(6));
    let corners = extremes::<F>().map(|x| Ext::<F>::from([x; 4]));
    let mut table = inputs.extension_elements::<F>(2 * 501);
    table.extend(corners.iter().flat_map(|&low| corners.map(|high| [low, high])).flatten());
    let uploaded = stream.upload(&table)?;
    for r in corners.into_iter().chain([inputs.challenge()]) {
        let expected: Vec<_> = table.chunks(2).map(|p| p[0] + r * (p[1] - p[0])).collect();
        assert_eq!(fold(&stream, uploaded.span(), r)?.to_vec()?, expected);
    }
    assert!(matches!(fold(&stream, uploaded.span().slice(..3), Ext::ONE), Err(Error::Shape(_))));
    Ok(())
}

fn lagrange_weights_evaluate_the_polynomial<F: DeviceField>() -> Result<()> {
    let mut inputs = Inputs::new(7);
    for log_size in 0..4 {
        let (polynomial, x) = (inputs.challenges::<F>(1 << log_size), inputs.challenge::<F>());
        let points: Vec<F> = F::two_adic_generator(log_size).powers().take(1 << log_size).collect();
        let values: Vec<_> = points.iter().map(|&z| evaluate(&polynomial, Ext::from(z))).collect();
        let basis = LagrangeBasis::new(&points);
        assert_eq!(basis.interpolate(&values), polynomial);
        assert_eq!(dot(&basis.weights(x), &values), evaluate(&polynomial, x));
        assert_eq!(subgroup_weights(log_size, x), basis.weights(x));
    }
    Ok(())
}

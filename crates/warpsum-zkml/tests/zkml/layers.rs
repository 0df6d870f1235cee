//! Layers, stacks and chains, against their definitions in `f64`.

use warpsum_device::Stream;
use warpsum_field::testing::Inputs;
use warpsum_zkml::{Activation, Array, Chain, Layer, Layout, Model, Scale, Scales};

use crate::{Result, apply, array, assert_says, floats, layer, proved};

const INTEGERS: Scales = Scales { weights: Scale::Exponent(0), inputs: Scale::Exponent(0) };

#[track_caller]
fn assert_close(found: &Array, expected: &Array, tolerance: f64) {
    assert_eq!(found.shape(), expected.shape());
    let pairs = found.values().iter().zip(expected.values());
    let (error, norm) =
        pairs.fold((0.0, 0.0), |(error, norm), (a, b)| (error + (a - b).powi(2), norm + b * b));
    assert!(
        f64::sqrt(error / norm) < tolerance,
        "the relative error is {}",
        f64::sqrt(error / norm)
    );
}

#[test]
fn integers_give_the_exact_product_at_odd_shapes_and_at_the_extremes() -> Result {
    let (stream, mut random) = (Stream::global()?, Inputs::new(0));
    // The last three pass the limits of one launch, of one span of C, and of one of R.
    for [rows, inputs, outputs] in
        [[1, 1, 1], [67, 33, 130], [2, 33_000, 3], [2, 3, 31_000], [31_000, 2, 1]]
    {
        let extreme = [-32768.0, 32767.0, -1.0, -32513.0];
        let mut values = |len: usize, first: f32| {
            let mut value = || {
                extreme
                    .get(random.below(8))
                    .copied()
                    .unwrap_or_else(|| random.below(1 << 16) as f32 - 32768.0)
            };
            Vec::from_iter((0..len).map(|index| if index < inputs { first } else { value() }))
        };
        let x = Array::new([rows, inputs], values(rows * inputs, -32513.0))?;
        let layer = Layer::new(
            "exact",
            [outputs, inputs],
            Layout::OutIn,
            values(inputs * outputs, -32513.0),
        )
        .with_bias(values(outputs, -32768.0));
        assert!(
            proved(&Model::layer(&stream, &layer, INTEGERS)?, &x)? == apply(&layer, &x)?,
            "{rows} × {inputs} × {outputs}"
        );
    }
    Ok(())
}

#[test]
fn the_default_scales_follow_the_input_and_each_output() -> Result {
    let (stream, [inputs, outputs]) = (Stream::global()?, [70, 50]);
    let mut weights = floats(1, inputs * outputs, 1e-3);
    // One output is large, and one has no weights at all.
    weights.chunks_mut(outputs).for_each(|row| (row[0], row[1]) = (100.0 * row[0], 0.0));
    let on_device = stream.upload(&weights)?;
    let layer = Layer::new("dense", [inputs, outputs], Layout::InOut, &on_device)
        .with_bias(floats(2, outputs, 0.01));
    let model = Model::layer(&stream, &layer, Scales::default())?;
    assert!((1e-6..5e-5).contains(&model.rounding_errors()[0]), "{:?}", model.rounding_errors());
    for (shape, bound) in
        [(&[inputs][..], 1.0), (&[2, 3, inputs], 1e20), (&[4, inputs], 1e-20), (&[1, inputs], 0.0)]
    {
        let x = Array::new(shape, floats(3, shape.iter().product(), bound))?;
        assert_close(&proved(&model, &x)?, &apply(&layer, &x)?, 1e-4);
    }
    Ok(())
}

#[test]
fn few_bits_round_the_products_and_keep_the_bias() -> Result {
    let (layer, x) = (layer(1, [64, 20]), array(2, &[9, 64])?);
    let scales = Scales { weights: Scale::Bits(8), inputs: Scale::Bits(8) };
    let model = Model::layer(&Stream::global()?, &layer, scales)?;
    assert!((2e-3..1e-2).contains(&model.rounding_errors()[0]), "{:?}", model.rounding_errors());
    assert_close(&proved(&model, &x)?, &apply(&layer, &x)?, 2e-2);
    Ok(())
}

#[test]
fn the_layers_of_a_stack_share_an_input_or_take_one_each() -> Result {
    let mut layers = [1, 2, 3].map(|seed| layer(seed, [40, 24]));
    layers[1].bias = None;
    let model = Model::stack(&Stream::global()?, &layers, Scales::default())?;
    let parts =
        [array(4, &[3, 40])?, Array::new([3, 40], floats(5, 120, 1e3))?, array(6, &[3, 40])?];
    let joined = |parts: &[Array], width| {
        Array::new([3, 3, width], parts.iter().flat_map(Array::values).copied())
    };
    for (x, inputs) in [(parts[0].clone(), [0; 3]), (joined(&parts, 40)?, [0, 1, 2])] {
        let expected = layers.iter().zip(inputs).map(|(layer, part)| apply(layer, &parts[part]));
        assert_close(
            &proved(&model, &x)?,
            &joined(&expected.collect::<Result<Vec<_>>>()?, 24)?,
            1e-4,
        );
    }
    Ok(())
}

#[test]
fn a_chain_follows_the_floats_on_inputs_that_it_was_not_calibrated_on() -> Result {
    let stream = Stream::global()?;
    let layers = [layer(1, [30, 70]), layer(2, [70, 30]), layer(3, [30, 70])];
    let (samples, x) = (array(4, &[64, 30])?, array(5, &[2, 19, 30])?);
    let cases = [
        (Activation::None, 16, 1e-3),
        (Activation::Relu, 9, 5e-2),
        (Activation::Gelu, 16, 1e-3),
        (Activation::GeluErf, 16, 1e-3),
    ];
    for (activation, bits, tolerance) in cases {
        let chain = Chain { activation, samples: &samples, commits_output: false };
        let model = Model::chain(
            &stream,
            &layers,
            chain,
            Scales { inputs: Scale::Bits(bits), ..Scales::default() },
        )?;
        let mut expected = apply(&layers[0], &x)?;
        for layer in &layers[1..] {
            let activated = expected.values().iter().map(|&value| activation.apply(value));
            expected = apply(layer, &Array::new(expected.shape(), activated)?)?;
        }
        assert_close(&proved(&model, &x)?, &expected, tolerance);
    }
    Ok(())
}

#[test]
fn the_activations_have_pytorchs_values() {
    for (activation, expected) in [
        (Activation::Gelu, [-0.158_808, 1.954_598]),
        (Activation::GeluErf, [-0.158_655, 1.954_500]),
    ] {
        let errors = [activation.apply(-1.0) - expected[0], activation.apply(2.0) - expected[1]];
        assert!(errors.iter().all(|error| error.abs() < 1e-6), "{activation}: {errors:?}");
    }
}

#[test]
fn a_rescaled_output_is_rounded_half_up_and_can_stay_committed() -> Result {
    let stream = Stream::global()?;
    // These take no limb, one, and two.
    for (inputs, weight, shift) in [(1, 1.0, 0), (1, 96.0, 6), (6, -32768.0, 17)] {
        let x = Array::new(
            [5, inputs],
            [-8191.0, -1.0, 0.0, 1.0, 8191.0].map(|value| vec![value; inputs]).concat(),
        )?;
        let layers = [Layer::new("scaled", [inputs, 1], Layout::InOut, vec![weight; inputs])];
        let chain = Chain { activation: Activation::None, samples: &x, commits_output: true };
        let model = Model::chain(&stream, &layers, chain, INTEGERS)?;
        assert_eq!(model.commitment().layers()[0].shift(), Some(shift));
        let step = f64::from(1 << shift);
        let input = model.upload(&x)?;
        let run = model.forward(&input)?;
        let rounded = Vec::from_iter(
            apply(&layers[0], &x)?.values().iter().map(|y| (y / step + 0.5).floor() * step),
        );
        assert_eq!(run.output()?.values(), rounded);
        let proof = run.prove()?;
        _ = model.commitment().verify_committed(&x, &proof)?;
        assert_says(model.commitment().verify(&x, &run.output()?, &proof), &["verify_committed"]);
    }
    Ok(())
}

#[test]
fn only_the_exact_output_verifies() -> Result {
    let (model, x) = (
        Model::layer(&Stream::global()?, &layer(1, [8, 4]), Scales::default())?,
        array(2, &[3, 8])?,
    );
    let input = model.upload(&x)?;
    let run = model.forward(&input)?;
    let (y, proof) = (run.output()?, run.prove()?);
    let verify = |shape: &[usize], change: fn(f64) -> f64| {
        model.commitment().verify(
            &x,
            &Array::new(shape, y.values().iter().map(|&value| change(value)))?,
            &proof,
        )
    };
    assert_says(verify(&[3, 4], f64::next_up), &["the proof is false", "unchanged"]);
    assert_says(verify(&[3, 4], |value| f64::from(value as f32)), &["the proof is false"]);
    assert_says(verify(&[3, 4], |value| value * 1e30), &["the proof is false"]);
    assert_says(verify(&[3, 4], |_| f64::NAN), &["the output of dense.1 holds NaN"]);
    assert_says(verify(&[12], |value| value), &["the output of dense.1", "[12], not [3, 4]"]);
    Ok(())
}

#[test]
fn bad_layers_and_inputs_get_errors_that_name_them() -> Result {
    let (stream, scales, good) = (Stream::global()?, Scales::default(), layer(1, [4, 2]));
    let commit = |layer: &Layer<'_>| Model::layer(&stream, layer, scales);
    for bad in [f32::NAN, f32::NEG_INFINITY] {
        assert_says(
            commit(&Layer { weights: vec![bad; 8].into(), ..good.clone() }),
            &["dense.1 holds NaN"],
        );
        assert_says(
            commit(&good.clone().with_bias(vec![0.0, bad])),
            &["the bias of dense.1 holds NaN"],
        );
    }
    assert_says(
        commit(&Layer { shape: [3, 4], ..good.clone() }),
        &["dense.1", "[3, 4] and 8 weights"],
    );
    assert_says(
        commit(&Layer { shape: [0, usize::MAX], ..good.clone() }),
        &["dense.1", "from 1 to"],
    );
    assert_says(
        commit(&good.clone().with_bias(vec![0.0; 3])),
        &["the bias of dense.1 has 3 values"],
    );
    let fine = Scales { weights: Scale::Exponent(-20), ..scales };
    assert_says(Model::layer(&stream, &good, fine), &["dense.1 is out of range"]);
    assert_says(
        Model::layer(&stream, &good, Scales { inputs: Scale::Bits(17), ..scales }),
        &["2..=16"],
    );
    assert_says(
        Model::stack(&stream, &[good.clone(), layer(2, [4, 3])], scales),
        &["dense.2 is 4 → 3"],
    );

    let samples = Array::new([4], [1.0, -1.0, 0.0, 0.0])?;
    let chain = Chain { activation: Activation::Relu, samples: &samples, commits_output: false };
    assert_says(
        Model::chain(&stream, &[good, layer(2, [3, 1])], chain, scales),
        &["dense.2 is 3 → 1"],
    );
    let cancelling = Layer::new("first", [4, 1], Layout::InOut, vec![1.0, 0.99, 0.0, 0.0]);
    let model = Model::chain(&stream, &[cancelling, layer(2, [1, 1])], chain, scales)?;
    let forward = |shape: &[usize], value| {
        model
            .forward(&model.upload(&Array::new(shape, vec![value; shape.iter().product()])?)?)
            .map(drop)
    };
    assert_says(forward(&[4], 1.0), &["the activation of first is out of range"]);
    assert_says(forward(&[4], 4.0), &["the input of first is out of range", "±4"]);
    assert_says(forward(&[4], f64::INFINITY), &["the input of first holds NaN or infinity"]);
    for shape in [&[4, 3][..], &[0, 4], &[]] {
        assert_says(forward(shape, 0.0), &["the input of first", "vectors of 4"]);
    }
    Ok(())
}

#[test]
fn a_saved_model_proves_as_before_and_refuses_other_weights() -> Result {
    let (stream, folder, x) = (Stream::global()?, tempfile::tempdir()?, array(3, &[2, 9])?);
    let [own, other] = ["own", "other"].map(|name| folder.path().join(name));
    let model = Model::layer(&stream, &layer(1, [9, 5]), Scales::default())?;
    model.save(&own)?;
    assert_eq!(proved(&Model::load(&stream, &own)?, &x)?, proved(&model, &x)?);

    let second = Model::layer(&stream, &layer(2, [9, 5]), Scales::default())?;
    assert_says(second.forward(&model.upload(&x)?), &["another model"]);
    second.save(&other)?;
    std::fs::copy(other.join(warpsum_zkml::WEIGHTS_FILE), own.join(warpsum_zkml::WEIGHTS_FILE))?;
    assert_says(Model::load(&stream, &own), &["not the commitment's weights"]);
    Ok(())
}

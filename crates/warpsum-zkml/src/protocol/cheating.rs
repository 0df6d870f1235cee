//! Provers that cheat. Each keeps every other check true, and is caught by the one that it breaks.

use p3_field::{PrimeCharacteristicRing, PrimeField32};
use serde_json::Value;
use warpsum_device::{Buffer, Plain, Stream};
use warpsum_field::testing::Inputs;
use warpsum_openvm::standalone;

use super::{
    Certificate, Projections, Proof, Sheet, lookups, opening::Opened, sheet::weight_pieces,
};
use crate::{
    Activation, Array, Chain, Commitment, Error, F, Layer, Layout, Model, Rejection, Result, Run,
    Scales,
    commitment::{Published, digest},
    integers::stride,
};

const ROWS: usize = 5;
const WIDTH: usize = 40;
const P: i64 = F::ORDER_U32 as i64;

fn floats(seed: u64, len: usize) -> Vec<f32> {
    let mut random = Inputs::new(seed);
    (0..len).map(|_| random.below(1 << 20) as f32 / (1 << 19) as f32 - 1.0).collect()
}

fn layer(seed: u64) -> Layer<'static> {
    Layer::new(&format!("layer {seed}"), [WIDTH; 2], Layout::InOut, floats(seed, WIDTH * WIDTH))
        .with_bias(floats(seed + 100, WIDTH))
}

fn input(seed: u64) -> Result<Array> {
    Array::new([ROWS, WIDTH], floats(seed, ROWS * WIDTH))
}

fn one_layer(seed: u64) -> Result<Model> {
    Model::layer(&Stream::global()?, &layer(seed), Scales::default())
}

fn chain(layers: &[Layer<'_>]) -> Result<Model> {
    let chain = Chain { activation: Activation::Gelu, samples: &input(0)?, commits_output: false };
    Model::chain(&Stream::global()?, layers, chain, Scales::default())
}

fn change<T: Plain + 'static>(buffer: &mut Buffer<T>, edit: impl FnOnce(&mut [T])) -> Result<()> {
    let mut values = buffer.to_vec()?;
    edit(&mut values);
    *buffer = buffer.stream().upload(&values)?;
    Ok(())
}

#[track_caller]
fn rejection<T: std::fmt::Debug>(outcome: Result<T>) -> Rejection {
    match outcome {
        Err(Error::FalseProof(rejection) | Error::FalseCertificate(rejection)) => rejection,
        other => panic!("not rejected as false: {other:?}"),
    }
}

fn identity_of(seed: u64) -> Rejection {
    Rejection::Identity(format!("layer {seed}"))
}

/// Proves `run`, but with the lookups of `honest`'s activations, and with edited projections.
fn forge(run: &Run<'_>, honest: &Run<'_>, edit: impl FnOnce(&mut [Projections])) -> Result<Proof> {
    let (mut transcript, sheet) = (run.begin()?, run.commit_activations()?);
    let sheets = sheet.as_ref().zip(honest.commit_activations()?);
    let looked_up =
        sheets.map(|(sheet, honest)| run.look_up(sheet.root(), &honest, &mut transcript));
    let looked_up = looked_up.transpose()?;
    let (projected, mut projections) = run.project(sheet.as_ref(), &mut transcript)?;
    edit(&mut projections);
    run.open(sheet.as_ref().zip(looked_up), &projected, projections, &mut transcript)
}

#[test]
fn an_output_that_is_off_by_one_or_by_p_is_rejected_and_draws_other_challenges() -> Result<()> {
    let (model, x) = (one_layer(1)?, input(0)?);
    let input = model.upload(&x)?;
    let honest = model.forward(&input)?.prove()?;
    for error in [1, P] {
        let mut run = model.forward(&input)?;
        change(run.output.as_mut().unwrap(), |y| y[7] += error)?;
        let (y, proof) = (run.output()?, run.prove()?);
        assert_ne!(proof.projections, honest.projections);
        for proof in [&proof, &honest] {
            assert_eq!(rejection(model.commitment.verify(&x, &y, proof)), identity_of(1));
        }
    }
    Ok(())
}

#[test]
fn a_projection_that_is_off_by_p_or_by_one_is_rejected() -> Result<()> {
    // Input 0 is zero, so the identity cannot see row 0 of V.
    let x = Array::new([WIDTH], [0.0].into_iter().chain(floats(0, WIDTH - 1)))?;
    let model = one_layer(1)?;
    let input = model.upload(&x)?;
    let run = model.forward(&input)?;
    let verdict = |edit: fn(&mut i32)| {
        let proof = forge(&run, &run, |sent| edit(&mut sent[0][0][0]))?;
        model.commitment.verify(&x, &run.output()?, &proof)
    };
    verdict(|_| ())?;
    assert_eq!(rejection(verdict(|v| *v += if *v > 0 { -P } else { P } as i32)), Rejection::Range);
    assert_eq!(rejection(verdict(|v| *v += 1)), Rejection::Claims);
    Ok(())
}

#[test]
fn a_weight_out_of_range_has_no_certificate() -> Result<()> {
    let Model { stream, commitment, weights, sheet: honest, tables, .. } = one_layer(1)?;
    let description = commitment.description();
    let placement = description.weight_placement()?;
    let mut cells = Sheet::fill(&stream, &placement, &weight_pieces(description, &weights))?;
    // The counts stay as they were, since the value's low bits do.
    change(&mut cells, |cells| cells[3] += F::from_u32(1 << 16))?;
    let sheet = Sheet::commit(cells, placement)?;
    let error = Commitment::certify(description.clone(), &sheet, &tables).unwrap_err();
    assert!(matches!(error, Error::Prover(warpsum_openvm::Error::Constraints(_))), "{error}");

    let transcript = &mut lookups::begin_certificate(digest(description, sheet.root())?);
    let (fractions, claim) = lookups::prove(&honest, &tables, transcript)?;
    let forged = Certificate { fractions, opened: Opened::prove(&sheet, &[claim], transcript)? };
    let published = |certificate| Published {
        description: description.clone(),
        root: sheet.root(),
        certificate,
    };
    assert_eq!(rejection(Commitment::checked(published(forged))), Rejection::Claims);
    rejection(Commitment::checked(published(commitment.published.certificate.clone())));
    Ok(())
}

#[test]
fn a_commitment_without_its_certificate_does_not_open() -> Result<()> {
    let commitment = one_layer(1)?.commitment;
    let (whole, certificate) =
        (commitment.to_bytes()?, warpsum_files::encode(&commitment.published.certificate)?);
    let bare = whole.strip_suffix(certificate.as_slice()).unwrap();
    assert!(matches!(Commitment::from_bytes(bare), Err(Error::Malformed(_))));

    let mut emptied = serde_json::to_value(&commitment.published).unwrap();
    for vector in ["fractions/claims_per_layer", "fractions/sumcheck_polys", "opened/rounds"] {
        *emptied.pointer_mut(&format!("/certificate/{vector}")).unwrap() = Value::Array(Vec::new());
    }
    rejection(Commitment::checked(serde_json::from_value(emptied).unwrap()));
    Ok(())
}

#[test]
fn false_limbs_roundings_and_activations_are_rejected_though_every_identity_holds() -> Result<()> {
    let (model, x) = (chain(&[layer(1), layer(2)])?, input(0)?);
    let input = model.upload(&x)?;
    let (honest, description) = (model.forward(&input)?, model.commitment.description());
    let steps = Vec::from_iter(description.steps(&input.batch.exponents));
    let split = steps[0].split.unwrap();
    assert!((17..31).contains(&split.shift), "the cheats need two limbs, with room in the top one");
    let (plane, top_range) = (WIDTH * stride(ROWS), 1 << (split.shift - 16));
    let [top, q, image] = [1, 2, 3].map(|index| index * plane);
    let table = split.quotient.cells();

    let round_down = |cells: &mut [i16]| {
        (cells[q], cells[top]) = (cells[q] - 1, cells[top] + top_range);
        let entry = table[(1 << 16) + usize::from(cells[q] as u16)];
        cells[image] = (i16::MIN..=i16::MAX).find(|&value| F::from_i16(value) == entry).unwrap();
    };
    let false_image = |cells: &mut [i16]| cells[image] += 1;
    for cheat in [&round_down as &dyn Fn(&mut [i16]), &false_image] {
        let mut run = model.forward(&input)?;
        change(&mut run.activations[0].all.values, cheat)?;
        let next = run.activations[0].next_input()?;
        let products = model.weights[1].times(&description.layers[1], &steps[1], next.all());
        products.write(&model.stream, run.output.as_mut().unwrap().span_mut(), [WIDTH, 1])?;
        assert!(matches!(run.prove(), Err(Error::Prover(warpsum_openvm::Error::Constraints(_)))));
        let proof = forge(&run, &honest, |_| ())?;
        assert_eq!(
            rejection(model.commitment.verify(&x, &run.output()?, &proof)),
            Rejection::Claims
        );
    }

    // The same sum from a low limb past 16 bits, which only field elements can hold.
    let placement = description.activation_placement(&input.batch)?.unwrap();
    let mut cells = Sheet::fill(&model.stream, &placement, &honest.activation_pieces())?;
    let top = placement.cells(&placement.blocks[1].columns).start;
    change(&mut cells, |cells| {
        (cells[0], cells[top]) = (cells[0] + F::from_u32(1 << 16), cells[top] - F::ONE)
    })?;
    let (sheet, transcript) = (Sheet::commit(cells, placement)?, &mut honest.begin()?);
    let looked_up =
        honest.look_up(sheet.root(), &honest.commit_activations()?.unwrap(), transcript)?;
    let (projected, mut projections) = honest.project(Some(&sheet), transcript)?;
    for (index, vector) in projected[1].projector(0).vectors().enumerate() {
        projections[1][0][index] += i32::from(vector[0]) << 16;
        projections[1][1][index] -= i32::from(vector[0]);
    }
    let proof = honest.open(Some((&sheet, looked_up)), &projected, projections, transcript)?;
    assert_eq!(
        rejection(model.commitment.verify(&x, &honest.output()?, &proof)),
        Rejection::Claims
    );
    Ok(())
}

#[test]
fn a_proof_holds_for_no_other_model_input_or_order_of_layers() -> Result<()> {
    let (stream, x) = (Stream::global()?, input(0)?);
    let stack = |layers: &[Layer<'_>]| Model::stack(&stream, layers, Scales::default());
    let (forwards, backwards) = ([layer(1), layer(2)], [layer(2), layer(1)]);
    let pairs = [
        (one_layer(1)?, one_layer(2)?),
        (stack(&forwards)?, stack(&backwards)?),
        (chain(&forwards)?, chain(&backwards)?),
    ];
    for (model, other) in pairs {
        let uploaded = model.upload(&x)?;
        let run = model.forward(&uploaded)?;
        let (y, proof) = (run.output()?, run.prove()?);
        model.commitment.verify(&x, &y, &proof)?;
        rejection(other.commitment.verify(&x, &y, &proof));
        rejection(model.commitment.verify(&input(9)?, &y, &proof));
    }
    Ok(())
}

#[test]
fn other_weights_under_a_models_own_commitment_are_rejected() -> Result<()> {
    let (mut impostor, x) = (one_layer(2)?, input(0)?);
    let mut published = impostor.commitment.published.clone();
    published.root = one_layer(1)?.commitment.published.root;
    impostor.commitment =
        Commitment { digest: digest(&published.description, published.root)?, published };
    let input = impostor.upload(&x)?;
    let run = impostor.forward(&input)?;
    let verdict = rejection(impostor.commitment.verify(&x, &run.output()?, &run.prove()?));
    assert!(matches!(verdict, Rejection::Argument(standalone::Rejection::Opening(_))), "{verdict}");
    Ok(())
}

/// Where the vectors are: at every level, the first and the last of each list of them.
fn vectors(value: &Value, pointer: &str, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(name, field)| vectors(field, &format!("{pointer}/{name}"), found));
        }
        Value::Array(items) => {
            found.push(pointer.to_owned());
            let ends =
                items.iter().enumerate().filter(|(index, _)| [0, items.len() - 1].contains(index));
            ends.for_each(|(index, item)| vectors(item, &format!("{pointer}/{index}"), found));
        }
        _ => {}
    }
}

#[test]
fn a_proof_with_a_vector_cut_or_a_byte_changed_is_rejected() -> Result<()> {
    let (model, x) = (chain(&[layer(1), layer(2)])?, input(0)?);
    let input = model.upload(&x)?;
    let run = model.forward(&input)?;
    let (y, proof) = (run.output()?, run.prove()?);
    let verify = |proof: &Proof| model.commitment.verify(&x, &y, proof);

    let (tree, mut pointers, mut well_formed) =
        (serde_json::to_value(&proof).unwrap(), Vec::new(), 0);
    vectors(&tree, "", &mut pointers);
    // A vector of fixed length does not decode once it is cut, and those are most of them.
    pointers.retain(|pointer| !pointer.contains("value/") && !pointer.ends_with("/value"));
    let mut cut = tree.clone();
    for pointer in pointers {
        let whole = tree.pointer(&pointer).and_then(Value::as_array).unwrap();
        for len in [whole.len() - 1, 0] {
            *cut.pointer_mut(&pointer).unwrap() = whole[..len].into();
            if let Ok(proof) = serde::Deserialize::deserialize(&cut) {
                assert!(
                    matches!(verify(&proof), Err(Error::FalseProof(_))),
                    "{pointer} cut to {len}"
                );
                well_formed += 1;
            }
        }
        *cut.pointer_mut(&pointer).unwrap() = whole.clone().into();
    }
    assert!(well_formed > 100, "only {well_formed} cut proofs decoded");

    let (bytes, mut random) = (proof.to_bytes()?, Inputs::new(0));
    verify(&Proof::from_bytes(&bytes)?)?;
    for round in 0..60 {
        let (mut changed, place) =
            (bytes.clone(), random.below(if round % 2 == 0 { 1 << 14 } else { bytes.len() }));
        changed[place] ^= 1 << random.below(8);
        assert!(
            Proof::from_bytes(&changed).and_then(|proof| verify(&proof)).is_err(),
            "byte {place}"
        );
        assert!(matches!(Proof::from_bytes(&bytes[..place]), Err(Error::Malformed(_))));
    }
    Ok(())
}

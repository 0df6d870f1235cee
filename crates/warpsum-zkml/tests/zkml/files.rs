//! Models and arrays in the forms that their writers give them.

use std::{fs, path::Path};

use half::{bf16, f16};
use rten_onnx::onnx::{
    AttributeProto, DataLocation, DataType, GraphProto, ModelProto, NodeProto,
    StringStringEntryProto, TensorProto,
};
use safetensors::{Dtype, tensor::TensorView};
use warpsum_device::Stream;
use warpsum_zkml::{Array, COMMITMENT_FILE, Layout, Model, ModelFile, Proof, WEIGHTS_FILE};

use crate::{Result, apply, assert_says};

const W: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

/// What the layer makes of (1, 10), or of (1, 10, 100).
fn image(model: &Path, name: &str, layout: Option<Layout>) -> Result<Vec<f64>> {
    let layer = ModelFile::open(model)?.layer(name, layout)?;
    let inputs = layer.layout.sides(layer.shape)[0];
    Ok(apply(&layer, &Array::new([inputs], [1.0, 10.0, 100.0].into_iter().take(inputs))?)?
        .values()
        .into())
}

fn write_tensors(path: &Path, tensors: &[(&str, Dtype, &[usize], &[f32])]) -> Result {
    let encode = |dtype, value: f32| match dtype {
        Dtype::F16 => f16::from_f32(value).to_le_bytes().to_vec(),
        Dtype::BF16 => bf16::from_f32(value).to_le_bytes().to_vec(),
        _ => value.to_le_bytes().to_vec(),
    };
    let bytes = Vec::from_iter(tensors.iter().map(|&(_, dtype, _, values)| {
        Vec::from_iter(values.iter().flat_map(|&value| encode(dtype, value)))
    }));
    let views = tensors.iter().zip(&bytes).map(|(&(name, dtype, shape, _), bytes)| {
        (name, TensorView::new(dtype, shape.into(), bytes).unwrap())
    });
    Ok(fs::write(path, safetensors::serialize(views, None)?)?)
}

#[test]
fn safetensors_take_their_layout_from_the_bias_the_config_or_the_user() -> Result {
    let folder = tempfile::tempdir()?;
    let (path, config) =
        (folder.path().join("model.safetensors"), folder.path().join("config.json"));
    write_tensors(
        &path,
        &[
            ("h.9.c_fc.weight", Dtype::F32, &[2, 2], &W[..4]),
            ("h.10.up.weight", Dtype::F16, &[2, 3], &W),
            ("h.10.up.bias", Dtype::BF16, &[3], &[0.5; 3]),
            ("norm.weight", Dtype::F32, &[2], &W[..2]),
            ("packed.weight", Dtype::I32, &[2, 3], &W),
        ],
    )?;
    let model = ModelFile::open(folder.path())?;
    let listed = Vec::from_iter(
        model.layers().into_iter().map(|layer| (layer.name, layer.layout, layer.has_bias)),
    );
    assert_eq!(
        listed,
        [("h.9.c_fc".into(), None, false), ("h.10.up".into(), Some(Layout::InOut), true)]
    );
    assert_eq!(image(&path, "h.10.up.weight", None)?, [41.5, 52.5, 63.5]);
    assert_eq!(image(&path, "h.9.c_fc", Some(Layout::OutIn))?, [21.0, 43.0]);
    assert_says(model.layer("h.9.c_fc", None), &["the layout of h.9.c_fc is ambiguous"]);
    assert_says(model.layer("h.10.upp", None), &["\"h.10.upp\"", "the nearest are h.10.up, "]);
    assert_says(model.layer("norm", None), &["norm.weight", "no matrix"]);
    assert_says(model.layer("packed", None), &["packed.weight", "I32"]);
    for (family, expected) in [("gpt2", [31.0, 42.0]), ("gpt_bigcode", [21.0, 43.0])] {
        fs::write(&config, format!("\u{feff}{{\"model_type\": \"{family}\"}}\r\n"))?;
        assert_eq!(image(&path, "h.9.c_fc", None)?, expected);
    }

    let bytes = fs::read(&path)?;
    fs::write(&path, &bytes[..bytes.len() - 1])?;
    assert_says(
        ModelFile::open(&path)?.layer("h.10.up", None),
        &["model.safetensors", "cut short"],
    );
    fs::write(&path, "version https://git-lfs.github.com/spec/v1")?;
    assert_says(ModelFile::open(&path), &["not a safetensors file"]);
    Ok(())
}

#[test]
fn a_layer_may_span_shards_but_not_folders() -> Result {
    let folder = tempfile::tempdir()?;
    let index = folder.path().join("model.safetensors.index.json");
    write_tensors(
        &folder.path().join("a.safetensors"),
        &[("up.weight", Dtype::BF16, &[2, 3], &W)],
    )?;
    write_tensors(
        &folder.path().join("b.safetensors"),
        &[("up.bias", Dtype::F32, &[2], &[0.5; 2])],
    )?;
    fs::write(
        &index,
        r#"{"weight_map": {"up.weight": "a.safetensors", "up.bias": "b.safetensors"}}"#,
    )?;
    assert_eq!(image(folder.path(), "up", None)?, [321.5, 654.5]);
    fs::write(&index, r#"{"weight_map": {"up.weight": "../a.safetensors"}}"#)?;
    assert_says(ModelFile::open(&index), &["outside its folder"]);
    Ok(())
}

fn tensor(name: &str, dims: &[i64], values: &[f32]) -> TensorProto {
    let (name, data_type) = (Some(name.into()), Some(DataType::FLOAT));
    TensorProto {
        name,
        dims: dims.into(),
        data_type,
        float_data: values.into(),
        ..TensorProto::default()
    }
}

/// From "output = Operator input input …".
fn node(text: &str, attributes: &[(&str, f32)]) -> NodeProto {
    let words = Vec::from_iter(text.split(' ').map(String::from));
    let attribute = |&(name, value): &(&str, f32)| {
        let (f, i) = if name.starts_with("trans") {
            (None, Some(value as i64))
        } else {
            (Some(value), None)
        };
        AttributeProto { name: Some(name.into()), f, i, ..AttributeProto::default() }
    };
    let (output, op_type, input) = (words[..1].into(), Some(words[2].clone()), words[3..].into());
    NodeProto {
        output,
        op_type,
        input,
        attribute: attributes.iter().map(attribute).collect(),
        ..NodeProto::default()
    }
}

fn write_onnx(path: &Path, node: Vec<NodeProto>, initializer: Vec<TensorProto>) -> Result {
    let graph = Some(GraphProto { node, initializer, ..GraphProto::default() });
    Ok(fs::write(path, ModelProto { graph, ..ModelProto::default() }.write_buf()?)?)
}

#[test]
fn a_small_onnx_file_cannot_ask_for_much_memory() -> Result {
    let file = tempfile::NamedTempFile::with_suffix(".onnx")?;
    let open = |text: &str, dims: &[i64]| -> Result<_> {
        let constants = vec![tensor("w", dims, &[]), tensor("b", &[], &[1.0])];
        write_onnx(file.path(), vec![node(text, &[])], constants)?;
        Ok(ModelFile::open(file.path()))
    };
    assert_says(open("y = Gemm x w b", &[0, 1 << 62])??.layer("w", None), &["each side must be"]);
    assert_says(open("y = Gemm x w b", &[1; 65])?, &["more than 64 dimensions"]);
    assert_says(open(&format!("y = Identity {:w<4097}", ""), &[1])?, &["past 4096 bytes"]);
    Ok(())
}

#[test]
fn onnx_layers_gather_their_transposes_scales_and_biases() -> Result {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.onnx");
    let bytes = |name, dims: &[i64], values: &[i32]| TensorProto {
        data_type: Some(DataType::INT8),
        int32_data: values.into(),
        ..tensor(name, dims, &[])
    };
    let entry = |(key, value): (&str, &str)| StringStringEntryProto {
        key: Some(key.into()),
        value: Some(value.into()),
    };
    let external = TensorProto {
        data_location: Some(DataLocation::EXTERNAL),
        external_data: [("location", "data.bin"), ("offset", "4")].map(entry).into(),
        ..tensor("external", &[2, 3], &[])
    };
    fs::write(
        folder.path().join("data.bin"),
        [&[0; 4][..], W.map(f32::to_le_bytes).as_flattened()].concat(),
    )?;
    let mut initializer = Vec::from(
        ["gemm", "transposed", "left", "right", "shared", "conv", "dynamic"]
            .map(|name| tensor(name, &[2, 3], &W)),
    );
    initializer.extend([
        external,
        tensor("b3", &[3], &[0.5; 3]),
        tensor("b2", &[1, 2], &[0.5; 2]),
        tensor("scales", &[3], &[1.0, 0.5, 2.0]),
        bytes("int8", &[2, 3], &[1, 2, 3, -4, -5, -6]),
        bytes("zeros", &[3], &[0, 0, 1]),
    ]);
    let mut nodes = vec![
        node("g = Gemm x gemm b3", &[("alpha", 2.0), ("beta", 4.0), ("transA", 1.0)]),
        node("t = Gemm x transposed b2", &[("transB", 1.0)]),
    ];
    let plain = "same = Identity b3, l = MatMul x left, l2 = Add same l, r = MatMul x right, r2 = Add r b3, \
        s = MatMul x shared, s2 = Add s b3, s3 = Relu s, e = MatMul x external, c = Conv x conv, d = Gemm x dynamic x, \
        both = Mul xs scales, i = MatMulInteger xq int8 xz zeros, i2 = Cast i, i3 = Mul i2 both, i4 = Add b3 i3";
    nodes.extend(plain.split(", ").map(|text| node(text, &[])));
    write_onnx(&path, nodes, initializer)?;

    let expected: [(_, &[f64]); 7] = [
        ("gemm", &[84.0, 106.0, 128.0]),
        ("transposed", &[321.5, 654.5]),
        ("left", &[41.5, 52.5, 63.5]),
        ("right", &[41.5, 52.5, 63.5]),
        ("shared", &[41.0, 52.0, 63.0]),
        ("external", &[41.0, 52.0, 63.0]),
        ("int8", &[-38.5, -23.5, -135.5]),
    ];
    let model = ModelFile::open(&path)?;
    assert!(model.layers().iter().map(|layer| &layer.name).eq(expected.map(|(name, _)| name)));
    for (name, expected) in expected {
        assert_eq!(image(&path, name, None)?, expected, "{name}");
    }
    assert_says(model.layer("conv", None), &["conv cannot be proved", "its operator is Conv"]);
    assert_says(model.layer("dynamic", None), &["dynamic cannot be proved", "its bias, x,"]);
    assert_says(model.layer("left", Some(Layout::OutIn)), &["left has the other layout"]);
    // The second has a graph, a tensor and its data that each claim a terabyte.
    let terabytes = [0x3a, 0x2a, 0x4a].map(|field| [field, 0x80, 0x80, 0x80, 0x80, 0x80, 0x20]);
    for bytes in [b"not a protocol buffer", terabytes.as_flattened()] {
        fs::write(&path, bytes)?;
        assert_says(ModelFile::open(&path), &["not an ONNX model"]);
    }
    Ok(())
}

#[test]
fn arrays_read_alike_in_every_float_type_and_order() -> Result {
    let file = tempfile::NamedTempFile::new()?;
    let read = |descr: &str, fortran: &str, shape: &str, data: &[u8]| {
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
        let bytes = [
            b"\x93NUMPY\x01\x00",
            &(header.len() as u16).to_le_bytes()[..],
            header.as_bytes(),
            data,
        ]
        .concat();
        fs::write(&file, bytes).unwrap();
        Array::read(file.path())
    };
    let values: [f32; 12] = std::array::from_fn(|index| index as f32);
    let expected = Array::new([2, 3, 2], values)?;
    assert_eq!(
        read(
            "<f2",
            "False",
            "2, 3, 2",
            values.map(|value| f16::from_f32(value).to_le_bytes()).as_flattened()
        )?,
        expected
    );
    assert_eq!(
        read(">f4", "False", "2, 3, 2", values.map(f32::to_be_bytes).as_flattened())?,
        expected
    );
    let first_axis_fastest =
        [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11].map(|value| f64::from(value).to_le_bytes());
    assert_eq!(read("<f8", "True", "2, 3, 2", first_axis_fastest.as_flattened())?, expected);

    assert_says(read("<i4", "False", "1,", &[0; 4]), &["'<i4'", "float32"]);
    assert_says(read("<f4", "False", "1000000000000,", &[0; 4]), &["4 bytes of data do not fit"]);
    assert_says(read("<f4", "False", &"(".repeat(500), &[]), &["its header"]);
    expected.write_npy(fs::File::create(&file)?)?;
    assert_eq!(Array::read(file.path())?, expected);
    Ok(())
}

#[test]
fn a_model_and_a_proof_of_format_1_still_open() -> Result {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join(COMMITMENT_FILE), include_bytes!("format-1/commitment"))?;
    fs::write(folder.path().join(WEIGHTS_FILE), include_bytes!("format-1/weights.safetensors"))?;
    let model = Model::load(&Stream::global()?, folder.path())?;
    let x = Array::new([2, 2], [1.0, -2.0, 0.5, 0.25])?;
    let y = Array::new(
        [2, 2],
        [-3.567311502993107, -4.520167246460915, -2.9999902471899986, -3.4097411781549454],
    )?;
    assert_eq!(model.forward(&model.upload(&x)?)?.output()?, y);
    Ok(model.commitment().verify(&x, &y, &Proof::from_bytes(include_bytes!("format-1/proof"))?)?)
}

//! `warpsum zkml`, on a small model and on real ones.

use std::{env, fs, path::PathBuf};

use warpsum_device::testing::skipped;
use warpsum_zkml::{Array, Layout, ModelFile};

use crate::folder::Folder;

const PROVE: [&str; 9] =
    ["zkml", "prove", "my model", "--input", "x.npy", "--output", "y.npy", "--proof", "proof"];

fn verify() -> [&'static str; 9] {
    PROVE.map(|word| if word == "prove" { "verify" } else { word })
}

fn noise(len: usize) -> impl Iterator<Item = f32> {
    (0..len).map(|index| (index as f32 * 12.9898).sin())
}

impl Folder {
    fn write_array(&self, name: &str, array: &Array) {
        array.write_npy(fs::File::create(self.path(name)).unwrap()).unwrap();
    }

    fn array(&self, name: &str) -> Array {
        Array::read(&self.path(name)).unwrap()
    }

    /// Commits, proves x.npy and verifies without the weights. Returns the output.
    fn prove_layers(&self, commit: &[&str]) -> Array {
        let report = self.json(&[&["zkml", "commit", "--out", "my model"], commit].concat());
        assert!(report["layers"][0]["rounding_error"].as_f64().unwrap() < 1e-3, "{report}");
        self.run(0, &PROVE);
        fs::remove_file(self.path("my model/weights.safetensors")).unwrap();
        assert_eq!(self.json(&verify())["digest"], report["digest"]);
        self.array("y.npy")
    }

    /// Layers a, b and c of 8 → 8, where c has a NaN.
    fn with_small_model() -> Self {
        let (folder, mut weights) = (Self::new(), Vec::from_iter(noise(3 * 64)));
        weights[150] = f32::NAN;
        let tensor = |(index, name)| {
            format!(
                r#""{name}.weight":{{"dtype":"F32","shape":[8,8],"data_offsets":[{},{}]}}"#,
                256 * index,
                256 * index + 256
            )
        };
        let header = format!(
            "{{{}}}",
            Vec::from_iter(["a", "b", "c"].into_iter().enumerate().map(tensor)).join(",")
        );
        let data = Vec::from_iter(weights.into_iter().flat_map(f32::to_le_bytes));
        folder.write(
            "model.safetensors",
            &[&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat(),
        );
        folder.write_array("x.npy", &Array::new([3, 2, 8], noise(48)).unwrap());
        folder
    }
}

fn relative_error(found: &Array, expected: &[f64]) -> f64 {
    assert_eq!(found.values().len(), expected.len());
    let error: f64 = found.values().iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (error / expected.iter().map(|value| value * value).sum::<f64>()).sqrt()
}

#[test]
fn a_stack_and_a_chain_prove_and_a_changed_output_or_proof_does_not_verify() {
    let folder = Folder::with_small_model();
    assert!(
        folder.run(0, &["zkml", "layers", "model.safetensors"]).contains("8 × 8  needs --layout")
    );
    let commit = ["model.safetensors", "--layers", "a,b", "--layout", "out-in"];
    assert_eq!(folder.prove_layers(&[&commit[..], &["--stack"]].concat()).shape(), [2, 3, 2, 8]);
    let y = folder
        .prove_layers(&[&commit[..], &["--activation", "relu", "--calibrate", "x.npy"]].concat());
    assert_eq!(y.shape(), [3, 2, 8]);

    folder.write_array(
        "y.npy",
        &Array::new(y.shape(), y.values().iter().map(|value| 2.0 * value)).unwrap(),
    );
    folder.refuses(&verify(), "the proof is false");
    folder.write_array("y.npy", &y);
    folder.write("proof", &folder.read("proof")[..1000]);
    folder.refuses(&verify(), "cannot read proof: it is cut short");
    folder.write("proof", &folder.read("my model/commitment"));
    folder.refuses(&verify(), "it is not a zkML proof");
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let folder = Folder::with_small_model();
    let commit = |more: &[&'static str]| {
        [&["zkml", "commit", "model.safetensors", "--out", "my model", "--layers"], more].concat()
    };
    folder.refuses(&commit(&["a"]), "the layout of a is ambiguous");
    folder.refuses(&commit(&["bb", "--layout", "in-out"]), "the nearest are b");
    folder.refuses(&commit(&["c", "--layout", "in-out"]), "c holds NaN");
    assert!(folder.run(2, &commit(&["a,b"])).contains("--calibrate"));
    assert!(folder.run(2, &commit(&["a", "--activation", "gelu"])).contains("two or more layers"));
    assert_eq!(folder.files(), 3);

    folder.run(0, &commit(&["a,b", "--layout", "in-out", "--calibrate", "x.npy"]));
    folder.refuses(
        &PROVE.map(|word| if word == "y.npy" { "x.npy" } else { word }),
        "that would replace x.npy",
    );
    folder.write_array("x.npy", &Array::new([8], [100.0; 8]).unwrap());
    folder.refuses(&PROVE, "the input of a is out of range");
    folder.write_array("x.npy", &Array::new([7], [0.0; 7]).unwrap());
    folder.refuses(&PROVE, "the input of a has the shape [7]");
    assert_eq!(folder.files(), 4);
}

/// `ci/setup` sets both variables, and downloads the models.
fn from_variable(variable: &str, path: &str) -> Option<String> {
    let folder = env::var_os(variable).map(PathBuf::from);
    if folder.is_none() {
        skipped(&format!("{path} needs {variable}"));
    }
    Some(std::path::absolute(folder?.join(path)).unwrap().display().to_string())
}

#[test]
fn distilgpt2s_first_mlp_is_within_three_thousandths_of_the_floats() {
    let model = from_variable("WARPSUM_TEST_MODELS", "distilbert/distilgpt2/model.safetensors");
    let (Some(model), Some(data)) = (model, from_variable("WARPSUM_TEST_DATA", "zkml")) else {
        return;
    };
    let folder = Folder::new();
    fs::copy(format!("{data}/distilgpt2_h0_mlp_in.npy"), folder.path("x.npy")).unwrap();
    let layers = "transformer.h.0.mlp.c_fc,transformer.h.0.mlp.c_proj";
    let y = folder.prove_layers(&[
        &model,
        "--layers",
        layers,
        "--activation",
        "gelu",
        "--calibrate",
        "x.npy",
    ]);
    let error =
        relative_error(&y, folder.array(&format!("{data}/distilgpt2_h0_mlp_out.npy")).values());
    assert!(error < 3e-3, "{error}");
}

#[test]
fn a_layer_of_each_kind_of_real_file_is_within_three_thousandths_of_the_floats() {
    // The first three are one layer, so the readers check each other. Its int8 form is coarser.
    let layers = [
        (
            "sentence-transformers/all-MiniLM-L6-v2",
            "encoder.layer.0.intermediate.dense",
            [384, 1536],
            1e-9,
        ),
        ("Xenova/all-MiniLM-L6-v2/onnx/model.onnx", "onnx::MatMul_798", [384, 1536], 1e-4),
        (
            "Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx",
            "onnx::MatMul_798_quantized",
            [384, 1536],
            3e-2,
        ),
        (
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            "model.layers.0.mlp.up_proj",
            [576, 1536],
            f64::INFINITY,
        ),
    ];
    let mut first = None;
    for (path, name, [inputs, outputs], from_first) in layers {
        let Some(model) = from_variable("WARPSUM_TEST_MODELS", path) else { return };
        let (folder, x) = (Folder::new(), Array::new([4, inputs], noise(4 * inputs)).unwrap());
        folder.write_array("x.npy", &x);
        let y = folder.prove_layers(&[&model, "--layers", name]);

        let layer = ModelFile::open(model.as_ref()).unwrap().layer(name, None).unwrap();
        let (weights, bias) = (
            layer.weights.to_host().unwrap(),
            layer.bias.as_ref().map(|bias| bias.to_host().unwrap()),
        );
        let [by_input, by_output] =
            if layer.layout == Layout::InOut { [outputs, 1] } else { [1, inputs] };
        let output = |index: usize| {
            let (vector, n) = (&x.values()[index / outputs * inputs..][..inputs], index % outputs);
            let products = vector
                .iter()
                .enumerate()
                .map(|(k, value)| value * f64::from(weights[k * by_input + n * by_output]));
            products.sum::<f64>() + bias.as_ref().map_or(0.0, |bias| f64::from(bias[n]))
        };
        let errors = [
            relative_error(&y, &Vec::from_iter((0..4 * outputs).map(output))),
            relative_error(&y, first.get_or_insert(y.clone()).values()),
        ];
        assert!(errors[0] < 3e-3 && errors[1] < from_first, "{name}: {errors:?}");
    }
}

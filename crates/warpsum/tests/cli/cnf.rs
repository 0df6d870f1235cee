//! `warpsum cnf`. Ganak counts its formulas in `warpsum-cnf`'s `test_ganak.py`.

use serde_json::{Value, json};

use crate::folder::Folder;

/// A latch that holds until `set` and not `clear`. `spare` is read by no gate.
const ASCII: &str = "aag 9 3 1 1 1\n2\n4\n6\n8 19 1\n18\n18 2 5\n\
    i0 set\ni1 clear\ni2 spare\nl0 held\no0 fires\nc\nnotes\n";
const BINARY: &[u8] =
    b"aig 5 3 1 1 1\n11 1\n10\n\x05\x03i0 set\ni1 clear\ni2 spare\nl0 held\no0 fires\n";

fn folder_with(name: &str, bytes: &[u8]) -> Folder {
    let folder = Folder::new();
    folder.write(name, bytes);
    folder
}

#[test]
fn aiger_gives_dimacs_with_its_map_however_it_was_saved() {
    let expected = "c t pmc\np cnf 5 4\nc p show 1 2 3 4 0\n\
        c input 1 \"set\"\nc input 2 \"clear\"\nc input 3 \"spare\"\nc input 4 \"held\"\n\
        c root 5 \"fires\"\nc root -5 \"next(held)\"\nc latch 4 -5 1\n\
        -5 1 0\n-5 -2 0\n-1 2 5 0\n-5 0\n";
    let windows = format!("\u{feff}{}\r\n", ASCII.replace('\n', "\r\n"));
    for (text, assertion) in [(ASCII, "!fires"), (ASCII.trim_end(), "-0"), (&windows, "next(held)")]
    {
        let [dimacs, notes] = folder_with("é.aag", text.as_bytes())
            .output(0, &["cnf", "é.aag", "--assert", assertion]);
        assert_eq!(dimacs, expected);
        assert!(notes.contains("latches are cut (1)"), "{notes}");
    }

    let folder = folder_with("a.aig", &[BINARY, b"cn\0\0\0\x02\xffx"].concat());
    let report =
        folder.json(&["cnf", "a.aig", "--assert", "#1", "--out", "a.cnf", "--map", "a.json"]);
    assert_eq!([&report["variables"], &report["clauses"]], [5, 4]);
    // The binary form puts the larger literal first.
    assert_eq!(
        folder.read("a.cnf"),
        expected.replace("-5 1 0\n-5 -2 0\n-1 2 5", "-5 -2 0\n-5 1 0\n2 -1 5").as_bytes()
    );
    let map: Value = serde_json::from_slice(&folder.read("a.json")).unwrap();
    assert_eq!(
        map["latches"],
        json!([{ "name": "held", "variable": 4, "next": -5, "reset": true }])
    );
    assert_eq!(map["roots"][0], json!({ "name": "fires", "literal": 5 }));
}

#[test]
fn a_long_formula_comes_out_whole_and_in_order() {
    let gates =
        String::from_iter((2..30_002).map(|gate| format!("{} {} 3\n", 2 * gate, 2 * gate - 2)));
    let folder =
        folder_with("long.aag", format!("aag 30001 1 0 1 30000\n2\n60002\n{gates}").as_bytes());
    let clauses = String::from_iter(
        (2..30_002).map(|v| format!("-{v} {0} 0\n-{v} -1 0\n-{0} 1 {v} 0\n", v - 1)),
    );
    assert!(folder.run(0, &["cnf", "long.aag"]).ends_with(&format!("\"o0\"\n{clauses}")));
}

#[test]
fn json_gives_both_weights_and_no_name_leaves_its_comment() {
    let leaves = json!([{ "name": "a\n1 0\u{2028}", "weights": [1e-7, 0.5] }, {}]);
    let nodes = json!([{ "or": [1] }, { "leaf": 1 }]);
    let circuit = json!({ "leaves": leaves, "nodes": nodes, "roots": [{ "node": { "not": 0 } }] });
    let dimacs = folder_with("p.json", circuit.to_string().as_bytes())
        .run(0, &["cnf", "p.json", "--assert", "root0"]);
    let expected = "c t pwmc\np cnf 3 3\nc p show 1 2 0\nc p weight 1 0.0000001 0\nc p weight -1 0.5 0\n\
        c input 1 \"a\\n1 0\\u2028\"\nc input 2 \"leaf1\"\nc root -3 \"root0\"\n-2 3 0\n-3 2 0\n-3 0\n";
    assert_eq!(dimacs, expected);
}

#[test]
fn bad_circuits_are_refused_by_cause_and_the_old_formula_stays() {
    let long_name = format!("aag 1 1 0 0 0 0 0 1\n2\n1\n2\nj0 {:x<1025}\n", "");
    let cases = [
        ("", "neither AIGER"),
        ("aag 1 1\n", "five to nine counts"),
        ("aig 2000000000 2000000000 0 0 0\n", "the limit is 16777216"),
        ("aig 2000000000 0 0 0 2000000000\n", "does not hold what its header says"),
        ("aag 2 1 0 0 0\n2\n4 2 2\n", "\"4 2 2\" follows its gates"),
        ("aag 2 1 0 1 0\n2\n4\n", "literal 4 is used and not defined"),
        ("aag 2 1 0 0 1\n2\n2 1 1\n", "literal 2 is defined twice"),
        ("aag 9 0 0 1 2\n6\n6 18 1\n18 7 1\n", "a cycle through literal 6"),
        (&long_name, "name is past 1024 bytes"),
        (r#"{"nodes": [{"and": [0]}], "roots": [{"node": 0}]}"#, "a cycle through node 0"),
        (r#"{"nodes": [{"leaf": 0}], "roots": []}"#, "node 0 names leaf 0, and the file has 0"),
        (r#"{"nodes": [], "roots": [{"node": {"not": 3}}]}"#, "root 0 names node 3"),
        (r#"{"nodes": [{"xor": []}], "roots": []}"#, "unknown variant `xor`"),
        (r#"{"nodes": [{"and": [-1]}], "roots": []}"#, "expected a node's index"),
    ];
    let folder = folder_with("out.cnf", b"old");
    for (text, expected) in cases {
        folder.write("circuit", text.as_bytes());
        folder.refuses(&["cnf", "circuit", "--out", "out.cnf"], expected);
    }
    // More properties than variables, two of them under one name.
    folder.write("circuit", b"aag 1 1 0 0 0 3\n2\n2\n3\n0\nb0 x\nb1 x\nb2 #0\n");
    assert!(folder.run(0, &["cnf", "circuit", "--assert", "2"]).ends_with("-2 0\n2 0\n"));
    assert!(folder.run(0, &["cnf", "circuit", "--assert", "#0"]).ends_with("\n1 0\n"));
    folder.refuses(&["cnf", "circuit", "--assert", "x"], "2 roots have that name");
    folder.refuses(
        &["cnf", "circuit", "--assert", "3"],
        r##"3 roots, numbered from 0; the first are ["x", "x", "#0"]"##,
    );
    folder.refuses(&["cnf", "circuit", "--out", "./circuit"], "that would replace");
    let roundabout = folder.path("..").join(folder.path("").file_name().unwrap()).join("new");
    let twice = ["cnf", "circuit", "--out", "new", "--map", roundabout.to_str().unwrap()];
    folder.refuses(&twice, "that would replace");
    assert!(folder.run(2, &["cnf", "circuit", "--json"]).contains("--json needs --out"));
    assert_eq!((folder.read("out.cnf"), folder.files()), (b"old".into(), 3));
}

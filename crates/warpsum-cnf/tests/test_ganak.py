"""Ganak counts what `warpsum cnf` writes. `ci/check` runs this with pytest."""

import csv
import json
import os
from pathlib import Path

import pytest
from problog import get_evaluatable
from problog.program import PrologFile
from problog_queries import Ground, encode, ground, probabilities, weighted_count
from pyganak import Counter


@pytest.fixture
def data():
    if "WARPSUM_TEST_DATA" not in os.environ:
        pytest.skip("needs WARPSUM_TEST_DATA")
    return Path(os.environ["WARPSUM_TEST_DATA"], "cnf")


def table(path):
    rows = list(csv.reader(path.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))
    assert rows
    return rows


def count(dimacs):
    """Over every variable, so that one which the inputs leave free would show."""
    lines = [line.split() for line in dimacs.splitlines() if not line.startswith("c")]
    [_, _, variables, clauses], *body = lines
    assert len(body) == int(clauses)
    counter = Counter()
    counter.new_vars(int(variables))
    counter.add_clauses([[int(literal) for literal in clause[:-1]] for clause in body])
    return counter.count()


def test_each_output_has_the_count_of_its_truth_table(data):
    for name, inputs, counts in table(data / "aiger/counts.tsv"):
        circuit, assignments = data / "aiger" / name, 2 ** int(inputs)
        assert count(encode(circuit)) == assignments, name
        for index, expected in enumerate(map(int, counts.split(","))):
            assert count(encode(circuit, f"#{index}")) == expected, (name, index)
        assert count(encode(circuit, f"!#{index}")) == assignments - expected, name


def test_every_circuit_encodes_with_its_latches_cut(data):
    circuits = list((data / "aiger").glob("*.a[ai]g"))
    assert len(circuits) >= 14
    for circuit in circuits:
        _, _, inputs, latches, *_ = circuit.read_bytes().split(b"\n")[0].split()
        dimacs, free = encode(circuit), int(inputs) + int(latches)
        [show] = [line for line in dimacs.splitlines() if line.startswith("c p show")]
        assert show.split()[3:] == [*map(str, range(1, free + 1)), "0"], circuit
        assert dimacs.count("\nc latch ") == int(latches), circuit
        if circuit.stat().st_size < 1000:
            assert count(dimacs) == 2**free, circuit


def test_each_query_has_problogs_probability(data):
    for program, query, expected in table(data / "problog/expected.tsv"):
        fields = json.loads((data / "problog" / program).with_suffix(".ground.json").read_text())
        del fields["expected"]
        formula = Ground(**fields)
        if expected == "InconsistentEvidenceError":
            with pytest.raises(ValueError, match="inconsistent"):
                probabilities(formula)
        else:
            formula.queries = {query: formula.queries[query]}
            assert probabilities(formula)[query] == pytest.approx(float(expected), abs=1e-12)


def test_a_program_with_cycles_choices_and_evidence_gets_problogs_own_answers(tmp_path):
    program = tmp_path / "weather.pl"
    program.write_text("""
        0.2::rain; 0.5::sun; 0.1::fog. 0.6::hose. 0.3::leak. certain.
        wet :- rain. wet :- hose, \\+sun. wet :- damp, leak. damp :- wet. damp :- fog.
        never :- rain, \\+rain.
        evidence(damp, true). evidence(leak, false).
        query(rain). query(wet). query(certain). query(never).
    """)
    expected = get_evaluatable("ddnnf").create_from(PrologFile(str(program))).evaluate()
    found = probabilities(ground(program))
    assert found == pytest.approx({str(query): value for query, value in expected.items()})


def test_unused_leaves_and_choices_keep_their_weights(tmp_path):
    circuit = tmp_path / "decision.json"
    leaves = [{"weights": [0.25, 0.75]}, {"weights": [2, 3]}]
    choices = [{"weights": [1e-9, 7]}, {}, {"weights": [0.1, 0.9]}]
    decision = {"choice": 2, "false": 0, "true": {"not": 1}}
    nodes = [{"neg_leaf": 0}, {"const": False}, {"decision": decision}]
    fields = {"leaves": leaves, "choices": choices, "nodes": nodes, "roots": [{"node": 2}]}
    circuit.write_text(json.dumps(fields))
    assert count(encode(circuit)) == 32
    expected = (0.1 + 0.9 * 0.75) * 5 * (7 + 1e-9) * 2
    assert weighted_count(encode(circuit, "0")) == pytest.approx(expected, rel=1e-12)

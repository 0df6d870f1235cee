"""Prints a ProbLog program's query probabilities, through `warpsum cnf` and Ganak.

    pip install problog pyganak
    python problog_queries.py program.pl

`warpsum` is the program on PATH, or the one that WARPSUM_BINARY names.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from problog.errors import ProbLogError
from problog.evaluator import SemiringProbability
from problog.formula import LogicDAG
from problog.program import PrologFile
from pyganak import WeightedCounter

# As in ProbLog: nodes count from 1, a negative number negates, 0 is true and None is false.
Literal = int | None


@dataclass
class Ground:
    """An acyclic formula. A node is {"weights": [true, false]}, {"and": […]} or {"or": […]}."""

    nodes: list[dict[str, Any]]
    clauses: list[list[int]]
    evidence: list[Literal]
    queries: dict[str, Literal]


def ground(program: Path) -> Ground:
    dag = LogicDAG.create_from(PrologFile(str(program)))
    weights = dag.extract_weights(SemiringProbability())
    gates = {"conj": "and", "disj": "or"}
    nodes = [
        {gates[kind]: node.children} if kind in gates else {"weights": weights[index]}
        for index, node, kind in dag
    ]
    clauses = [list(clause) for each in dag.constraints() for clause in each.as_clauses()]
    evidence = [literal for _, literal in dag.evidence()]
    return Ground(nodes, clauses, evidence, {str(name): key for name, key in dag.queries()})


def to_pir(formula: Ground) -> dict[str, Any]:
    """Root 0 is all that is known to hold, and the queries follow it."""

    def edge(literal: Literal) -> Any:
        return {"not": 0} if literal is None else {"not": -literal} if literal < 0 else literal

    leaves: list[dict[str, Any]] = []
    nodes: list[dict[str, Any]] = [{"const": True}]
    for node in formula.nodes + [{"or": clause} for clause in formula.clauses]:
        [(kind, values)] = node.items()
        if kind == "weights":
            nodes.append({"leaf": len(leaves)})
            leaves.append(node)
        else:
            nodes.append({kind: [edge(child) for child in values]})
    known = [*range(1 + len(formula.nodes), len(nodes)), *map(edge, formula.evidence)]
    roots: list[dict[str, Any]] = [{"node": len(nodes)}]
    roots += [{"name": name, "node": edge(key)} for name, key in formula.queries.items()]
    return {"leaves": leaves, "nodes": [*nodes, {"and": known}], "roots": roots}


def encode(circuit: Path, *assertions: str) -> str:
    command = [os.environ.get("WARPSUM_BINARY", "warpsum"), "cnf", str(circuit)]
    command += [f"--assert={assertion}" for assertion in assertions]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        raise ValueError(done.stderr.strip())
    return done.stdout


def weighted_count(dimacs: str) -> float:
    counter = WeightedCounter()
    for line in dimacs.splitlines():
        match line.split():
            case ["p", "cnf", variables, _]:
                counter.new_vars(int(variables))
            case ["c", "p", "weight", literal, weight, "0"]:
                counter.set_lit_weight(int(literal), float(weight))
            case [*literals, "0"] if literals[0] != "c":
                counter.add_clause([int(literal) for literal in literals])
    return float(counter.count())


def probabilities(formula: Ground) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        circuit = Path(folder, "formula.json")
        circuit.write_text(json.dumps(to_pir(formula)), encoding="utf-8")
        total = weighted_count(encode(circuit, "#0"))
        if total == 0:
            raise ValueError("the evidence is inconsistent")
        return {
            name: weighted_count(encode(circuit, "#0", f"#{index}")) / total
            for index, name in enumerate(formula.queries, 1)
        }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        for query, probability in probabilities(ground(Path(sys.argv[1]))).items():
            print(f"{query}: {probability:.10g}")
    except (ProbLogError, ValueError, OSError) as error:
        sys.exit(f"error: {error}")

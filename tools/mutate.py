"""Mutation testing of the exact methods: break each expression in turn, and expect a test to fail.

    python tools/mutate.py [PART_OF_A_NAME ...] [--seconds N] [--all]

It fails if a mutant survives that `tools/harmless_mutants.toml` does not list, or if that list
names a mutant that does not exist. Kills are kept in `.pytest_cache/mutants.jsonl`, so a run can
be stopped and resumed, and several can work on different names at once. A function's mutants are
run again when it changes; after a change to the tests, delete that file.

Each mutant runs in a fork of one warm process, so this needs Linux or macOS. mutmut skips decorated
functions, which include the Numba kernels, and Cosmic Ray starts a process for each mutant.
"""

import argparse
import ast
import gc
import hashlib
import json
import os
import signal
import sys
import time
import tomllib
import warnings
import zlib
from collections import Counter, defaultdict
from copy import deepcopy
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType

import pytest

ROOT = Path(__file__).resolve().parent.parent
KILLS = ROOT / ".pytest_cache" / "mutants.jsonl"
BROKEN_RULES = tomllib.loads((ROOT / "tools" / "broken_rules.toml").read_text("utf-8"))
LISTS = tomllib.loads((ROOT / "tools" / "harmless_mutants.toml").read_text("utf-8"))

TESTS = {
    "noma.cpu": "test_noma_search test_last_digits",
    "noma.exact.tasks": "test_noma_pricing test_noma_packing test_last_digits",
    "noma.exact.master": "test_noma_pricing test_noma_search",
    "noma.exact.hop_cut": "test_noma_pricing",
    "noma.exact.tree_search": "test_noma_search",
    "noma.exact.branch_and_price": "test_noma_search",
    "noma.exact.large_fleets": "test_noma_search",
    "noma.exact.stages": "test_noma_search",
    "noma.exact.kernels.tables": "test_noma_pricing",
    "noma.exact.kernels.groups": "test_noma_pricing",
    "noma.exact.kernels.caches": "test_noma_pricing",
    "noma.exact.kernels.generation": "test_noma_pricing",
    "noma.exact.kernels.simplex": "test_noma_pricing test_noma_search",
    "noma.exact.kernels.tree": "test_noma_search",
    "noma.exact.kernels.branching": "test_noma_search",
    "noma.exact.kernels.leaves": "test_noma_search",
    "noma.exact.kernels.plans": "test_noma_search",
    "noma.exact.kernels.loads": "test_noma_packing",
    "noma.exact.kernels.packing": "test_noma_packing test_last_digits",
    "noma.relaxation": "test_noma_search",
    "edge_cloud.workload": "test_edge_cloud test_last_digits",
    "edge_cloud.relaxation": "test_edge_cloud",
    "mec.exact.table": "test_mec_options",
    "mec.exact.scale": "test_mec_options",
    "mec.exact.subproblem": "test_mec_options",
    "mec.exact.splits": "test_mec_options test_mec_bounds test_mec_search",
    "mec.exact.allocation": "test_mec_options test_mec_bounds",
    "mec.exact.congestion": "test_mec_options test_mec_bounds",
    "mec.exact.lagrangian": "test_mec_bounds",
    "mec.exact.bounds": "test_mec_bounds",
    "mec.exact.blocks": "test_mec_bounds",
    "mec.exact.items": "test_mec_bounds",
    "mec.exact.relaxation": "test_mec_bounds",
    "mec.exact.candidates": "test_mec_bounds",
    "mec.exact.set_search": "test_mec_bounds",
    "mec.exact.pricing": "test_mec_bounds",
    "mec.exact.knapsack": "test_mec_bounds test_mec_search",
    "mec.exact.beam_search": "test_mec_search",
    "mec.exact.beam_stage": "test_mec_search test_edge_cloud",
    "mec.exact.branching": "test_mec_search",
    "mec.exact.branch_and_price": "test_mec_search",
    "mec.exact.counts": "test_mec_counts",
    "mec.exact.incumbent": "test_mec_search",
    "optim.proof": "test_proof",
    "api.verdict": "test_proof",
}
"""The modules that are mutated, and the files of tests/proofs that should notice."""

SAMPLED, ONE_IN = "mec.", 40
"""These modules' tests are slow in plain Python. They also get the breaks of broken_rules.toml."""

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.LShift: [ast.RShift],
    ast.RShift: [ast.LShift],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
}
OPPOSITES = {"min": "max", "minimum": "maximum", "any": "all", "floor": "ceil"}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}
NOT_MUTATED = ("count_work(", "strict=")


def changed(node, **fields):
    return type(node)(**dict(ast.iter_fields(node)) | fields)


def replacements(node):
    """What a slip could have put in the place of this node."""
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            yield from (changed(node, op=other()) for other in OPERATORS.get(type(op), []))
        case ast.Compare(ops=[*rest, op]):
            yield from (changed(node, ops=[*rest, new()]) for new in OPERATORS.get(type(op), []))
        case ast.BoolOp(values=values):
            for index in range(len(values)):
                rest = values[:index] + values[index + 1 :]
                yield changed(node, values=rest) if len(rest) > 1 else rest[0]
        case ast.IfExp(body=body, orelse=orelse):
            yield from (body, orelse)
        case ast.keyword(arg="initial", value=ast.Name()):
            yield changed(node, value=ast.Constant(float("inf")))
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(0 as value)):
            yield ast.Constant(value + 1)
        case ast.Call(func=ast.Name(id="min" | "max"), args=[_, _, _, *_] as args):
            yield from (changed(node, args=[a for a in args if a is not out]) for out in args)
        case ast.Call(func=ast.Name(id="min" | "max"), args=[_, _] as args):
            yield from args
        case ast.Call(func=ast.Attribute(attr="minimum" | "maximum" | "fmax"), args=args):
            yield from args
        case ast.Call(func=ast.Attribute(attr="clip", value=value), args=[_]):
            yield value
        case ast.Attribute(attr=name) if name in OPPOSITES and isinstance(node.ctx, ast.Load):
            yield changed(node, attr=OPPOSITES[name])
    match node:
        case ast.AugAssign() | ast.Expr(value=ast.Call()) | ast.Break() | ast.Continue():
            yield ast.Pass()
        case ast.Assign(targets=[ast.Subscript()]):
            yield ast.Pass()
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            if any(getattr(each, "id", None) == name for each in ast.walk(value)):
                yield ast.Pass()


def places(node, statement):
    """Every node below this one, with a function that replaces it, its parent and its statement."""
    for field, value in ast.iter_fields(node):
        if field in ("decorator_list", "annotation", "returns") or isinstance(value, ast.arguments):
            continue
        for index, child in enumerate(value) if isinstance(value, list) else [(field, value)]:
            if not isinstance(child, ast.AST) or ast.unparse(child).startswith(NOT_MUTATED):
                continue
            holder = value if isinstance(value, list) else vars(node)
            inside = child if isinstance(child, ast.stmt) else statement
            yield child, (holder, index), node, inside
            yield from places(child, inside)


@dataclass
class Mutant:
    module: str
    function: str
    change: str
    lines: range
    tree: ast.Module
    place: tuple
    replacement: ast.AST
    key: str = ""

    @property
    def name(self):
        return f"{self.module}:{self.function}"

    @property
    def is_in_sample(self):
        drawn = zlib.crc32(f"{self.name} {self.change}".encode()) % ONE_IN == 0
        return drawn or not self.module.startswith(SAMPLED)

    def apply(self, functions):
        holder, index = self.place
        holder[index] = deepcopy(self.replacement)
        codes = [compile(ast.fix_missing_locations(self.tree), source(self.module), "exec")]
        for code in codes:
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
            if code.co_qualname == self.function:
                for function in functions[code.co_filename, self.function]:
                    function.__code__ = code


def source(module):
    return str(ROOT.joinpath("vnoma_opt", *module.split(".")).with_suffix(".py"))


def one_line(node):
    return ast.unparse(node).splitlines()[0]


def mutants_of(module):
    tree = ast.parse(Path(source(module)).read_text("utf-8"))
    scopes = [("", tree), *((f"{n.name}.", n) for n in tree.body if isinstance(n, ast.ClassDef))]
    for prefix, function in ((prefix, each) for prefix, scope in scopes for each in scope.body):
        if not isinstance(function, ast.FunctionDef):
            continue
        name, seen = prefix + function.name, Counter()
        if any(fnmatch(f"{module}:{name}", each) for each in chain(*LISTS["left out"].values())):
            continue
        text = "".join(map(ast.unparse, function.body[bool(ast.get_docstring(function)) :]))
        for node, (holder, index), parent, statement in list(places(function, function)):
            shown = parent if isinstance(node, ast.Constant | ast.Attribute) else node
            body = getattr(statement, "body", None)
            lines = range(statement.lineno, body[0].lineno if body else statement.end_lineno + 1)
            for replacement in replacements(node):
                before, holder[index] = one_line(shown), replacement
                change = f"{before} -> {one_line(replacement if shown is node else shown)}"
                holder[index] = node
                seen[change] += 1
                change += f" #{seen[change]}" * (seen[change] > 1)
                key = hashlib.sha256(f"{module}{name}{text}{change}".encode()).hexdigest()[:16]
                yield Mutant(module, name, change, lines, tree, (holder, index), replacement, key)


def broken_rules():
    """A mutant for each listed break, or its name and rule if its text is not there just once."""
    for name, rules in BROKEN_RULES.items():
        module, function = name.split(":")
        text = Path(source(module)).read_text("utf-8")
        for rule, (right, wrong) in rules.items():
            if text.count(right) != 1:
                yield name, rule
                continue
            line, tree = text[: text.index(right)].count("\n") + 1, ast.parse(text)
            body = ast.parse(text.replace(right, wrong)).body
            key = hashlib.sha256(f"{text}{right}{wrong}".encode()).hexdigest()[:16]
            lines = range(line, line + 1)
            yield Mutant(module, function, rule, lines, tree, (vars(tree), "body"), body, key)


@dataclass(eq=False)
class Test:
    item: pytest.Function
    lines: set
    seconds: float = 0.0

    def run(self):
        self.item.obj(**getattr(self.item, "callspec", argparse.Namespace(params={})).params)


def traced_tests(files):
    """Run each test once, to learn which lines it reaches and to fill its caches."""
    items, mutated, tests = [], set(map(source, TESTS)), []

    class Collector:
        def pytest_collection_finish(self, session):
            items.extend(session.items)

    def trace(frame, event, argument):
        if frame.f_code.co_filename in mutated:
            tests[-1].lines.add((frame.f_code.co_filename, frame.f_lineno))
            return trace

    paths = [str(ROOT / "tests" / "proofs" / f"{file}.py") for file in sorted(files)]
    if pytest.main(["--collect-only", "-qqq", "--assert=plain", *paths], [Collector()]):
        sys.exit("the tests could not be collected")
    warnings.simplefilter("ignore")
    for item in items:
        tests.append(Test(item, set()))
        started = time.process_time()
        sys.settrace(trace)
        tests[-1].run()
        sys.settrace(None)
        tests[-1].seconds = time.process_time() - started
    return tests


def first_failure(tests, seconds):
    """How a mutant ends, and on which test. One that is slow on three tests never ends."""

    def too_slow(*_):
        slow.add(index)
        raise TimeoutError

    signal.signal(signal.SIGPROF, too_slow)
    slow = set()
    for index, test in enumerate(tests):
        if time.process_time() > seconds and not slow:
            break
        # The timer repeats, because Python drops an exception that is raised in a finaliser.
        signal.setitimer(signal.ITIMER_PROF, 0.3 + 3 * test.seconds, 0.3)
        try:
            test.run()
        except BaseException:
            if index not in slow:
                return "killed", index
        if len(slow) == 3:
            return "timeout", index
    return "survived", None


def outcome_of(mutant, tests, functions, seconds):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a mutant may switch HiGHS's log on
            mutant.apply(functions)
            os.write(writer, json.dumps(first_failure(tests, seconds)).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return json.loads(answer) if answer else ("crashed", None)


def run(mutants, seconds):
    """Yields each mutant and its outcome. Tests that killed a neighbour go first."""
    tests = traced_tests({file for mutant in mutants for file in TESTS[mutant.module].split()})
    turns = Counter()  # one case of each test function, then a second of each, and so on
    tests.sort(key=lambda t: turns.update([t.item.obj]) or turns[t.item.obj])
    functions = defaultdict(list)  # a compiled function has copies
    for each in gc.get_objects():
        if type(each) is FunctionType:
            functions[each.__code__.co_filename, each.__code__.co_qualname].append(each)
    gc.freeze()
    kills = defaultdict(Counter)
    for mutant in mutants:
        lines = {(source(mutant.module), line) for line in mutant.lines}
        files = TESTS[mutant.module].split()
        covering = [test for test in tests if test.item.path.stem in files and test.lines & lines]
        covering.sort(key=lambda test: -kills[mutant.name][test])
        outcome, index = outcome_of(mutant, covering, functions, seconds)
        if outcome == "killed":
            kills[mutant.name][covering[index]] += 1
        yield mutant, outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=[""], help="parts of module:function names")
    parser.add_argument(
        "--seconds", type=float, default=float("inf"), help="call a mutant a survivor after this"
    )
    parser.add_argument("--all", action="store_true", help="also those outside the sample")
    options = parser.parse_args()
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    KILLS.parent.mkdir(exist_ok=True)
    KILLS.touch()

    mutants = [mutant for module in TESTS for mutant in mutants_of(module)]
    harmless = {
        (name, change)
        for name, reasons in LISTS["harmless"].items()
        for changes in reasons.values()
        for change in changes
    }
    stale = harmless - {(mutant.name, mutant.change) for mutant in mutants}
    breaks = list(broken_rules())
    stale |= {each for each in breaks if isinstance(each, tuple)}
    mutants = [mutant for mutant in mutants if options.all or mutant.is_in_sample]
    mutants = [*(each for each in breaks if isinstance(each, Mutant)), *mutants]
    mutants = [mutant for mutant in mutants if any(part in mutant.name for part in options.names)]
    outcomes = dict(map(json.loads, KILLS.read_text().splitlines()))
    outcomes |= {m.key: "listed as harmless" for m in mutants if (m.name, m.change) in harmless}
    if waiting := [mutant for mutant in mutants if mutant.key not in outcomes]:
        print(f"running {len(waiting)} of {len(mutants)} mutants", flush=True)
        for mutant, outcome in run(waiting, options.seconds):
            outcomes[mutant.key] = outcome
            if outcome in ("killed", "timeout"):
                with KILLS.open("a") as file:
                    print(json.dumps([mutant.key, outcome]), file=file)
            else:
                print(f"{outcome}\t{mutant.name}\t{mutant.lines[0]}\t{mutant.change}", flush=True)
    for name, change in sorted(stale):
        print(f"listed, but no such mutant\t{name}\t{change}")
    counts = Counter(outcomes[mutant.key] for mutant in mutants)
    print(f"{len(mutants)} mutants:", ", ".join(f"{n} {what}" for what, n in counts.most_common()))
    return bool(stale or counts["survived"] or counts["crashed"])


if __name__ == "__main__":
    sys.exit(main())

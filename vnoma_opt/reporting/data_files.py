"""The files that hold a study's data: the CSV files, the trained weights and the logs."""

import pickletools
from typing import Any

from vnoma_opt.reporting.folder import CURVES, RESULTS
from vnoma_opt.reporting.part import grouped
from vnoma_opt.reporting.spreadsheets import as_csv
from vnoma_opt.study import columns
from vnoma_opt.study.logs import LOGS
from vnoma_opt.study.names import Distinct, file_stem, training_stem
from vnoma_opt.study.results import Results
from vnoma_opt.study.store import Store


def data_files(results: Results, store: Store) -> dict[str, bytes]:
    files, distinct = {RESULTS: as_csv(columns.of_runs(results))}, Distinct()
    if (curves := columns.of_curves(results))[1]:
        files[CURVES] = as_csv(curves)
    for row in {(row.solver, id(row.training), row.seed): row for row in results.rows}.values():
        if not (training := row.training):
            continue
        stem = distinct(training_stem(row.solver, row.point, row.seed))
        if training.log:
            files[f"{LOGS}/{stem}.log"] = training.log.encode()
        if policy := None if training.failure else store.get(training.policy(row.seed), bytes):
            suffix, content = (".npz", policy) if row.config.built_in else _users_policy(policy)
            files[f"policies/{stem}{suffix}"] = content
    printing = (row for row in results.rows if row.record.log)
    for solver, rows in grouped(printing, lambda row: row.solver).items():
        texts = (f"=== {row.instance}, seed {row.seed} ===\n{row.record.log}\n" for row in rows)
        name = distinct(f"{file_stem(solver)}-runs")
        files[f"{LOGS}/{name}.log"] = "".join(texts).encode(errors="replace")
    return files


def _users_policy(pickled: bytes) -> tuple[str, bytes]:
    """Bytes are written as they are, and any other policy as its pickle, which is never run."""
    values: list[Any] = []
    for operation, value, _ in pickletools.genops(pickled):
        if operation.name not in ("PROTO", "FRAME", "MEMOIZE", "STOP"):
            values.append(value)
            if len(values) > 1 or not isinstance(value, bytes):
                return ".pkl", pickled
    return ".zip" if values[0].startswith(b"PK") else ".bin", values[0]

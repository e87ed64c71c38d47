"""The built-in learners' policies as files, which `solve --policy` and other studies can use."""

from pathlib import Path

from vnoma_opt.core.files import replacing
from vnoma_opt.study.names import Distinct, file_stem, point_tag
from vnoma_opt.study.rows import Results
from vnoma_opt.study.store import Store, make_folder


def write_policies(results: Results, store: Store, folder: Path) -> None:
    distinct = Distinct()
    for row in {(row.solver, id(row.training), row.seed): row for row in results.rows}.values():
        trained = row.training and row.training.curves and row.training.policy(row.seed)
        if trained and (policy := store.get(trained, bytes)):
            stem = distinct(file_stem(f"{row.solver}{point_tag(row.point)}") + f"-seed-{row.seed}")
            make_folder(folder)
            with replacing(folder / f"{stem}.npz") as draft:
                draft.write_bytes(policy)

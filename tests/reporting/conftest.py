import shutil

import pytest

import vnoma_opt
from tests.reporting.names import NAMES, TITLE
from tests.study.studies import file_solver
from vnoma_opt.api.bench import bench


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A sweep whose every text is awkward, and in which solvers fail in every way.

    At 7 vehicles `raises` fails on both instances, and `overfills` fails at 5 vehicles, so no
    instance has a feasible run of every solver and seed.
    """

    def raises(instance, *, seed, time_limit):
        if seed == 0 and instance.slots[0].network.vehicles == 7:
            raise ValueError("</pre><script>document.title = 'ran'</script>")
        return [vnoma_opt.noma.Decision.all_local(slot) for slot in instance.slots]

    def overfills(instance, *, seed, time_limit, options):
        if options.get("crash"):
            raise KeyError(float(instance.slots[0].data_bits.sum()) + seed)
        decision = vnoma_opt.noma.Decision.all_local(instance.slots[0])
        if options.get("repair") or len(decision.station) == 5:
            decision.station[:] = decision.executes_at[:] = 0
            decision.cached_at[:, 0], decision.cpu_hz[:] = True, 1e9
        return vnoma_opt.Repair([decision]) if options.get("repair") else [decision]

    markup, formula, latex, underscored = NAMES
    document = {
        "title": TITLE,
        "description": "<img src=x onerror=alert(1)>",
        "seeds": 2,
        "instances": {"problem": "noma", "count": 2, "cache_bits": 4e7},
        "sweep": {"vehicles": [7, 5]},
        "solvers": {
            markup: {"use": "ha"},
            formula: {"use": "co"},
            latex: {"use": raises},
            underscored: file_solver("local"),
            "overfills": {"use": overfills},
            "mended": {"use": overfills, "options": {"repair": True}},
            "dies": {"use": overfills, "options": {"crash": True}},
        },
    }
    folder = tmp_path_factory.mktemp("drawn")
    return folder, bench(document, folder, jobs=1)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)

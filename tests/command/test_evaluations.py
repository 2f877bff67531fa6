"""Sweeps with several workloads, points, a baseline and repeats; and `compare`."""

import csv
import json
import math
import statistics

import pytest

from support import QUICK, both_engines, program, refusal, settings, text, twzsim
from twzsim import api
from twzsim.sweep.estimates import Estimate

EVALUATION = """
engine = "quick"
repeat = 3
profile = true
baseline = { label = "software" }

[grid]
workload = ["chase", "hello"]

[[points]]
label = "software"

[[points]]
label = "tiny"
"guest.pointers" = "hardware"
fot = { entries = 2, hit_cycles = 1 }
"""


def sweep(folder, content, *words, status=0):
    (folder / "spec.toml").write_text(content)
    return twzsim("sweep", folder / "spec.toml", "--out", folder / "out", *words, status=status)


def lines(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    return sweep(folder, EVALUATION), folder / "out"


def test_points_cross_with_the_grid_and_ran_counts_runs(evaluated):
    document, out = evaluated
    assert (document["points"], document["ran"]) == (4, 12)
    found = {
        tuple(line[key] for key in ("workload", "label", "fot.entries", "fot.hit_cycles", "repeat"))
        for line in lines(out / "results.csv")
    }
    assert found == {
        (workload, *point, repeat)
        for workload in ("chase", "hello")
        for point in (("software", "32", "3"), ("tiny", "2", "1"))
        for repeat in "123"
    }


def test_the_summary_has_means_ratios_and_geometric_means(evaluated):
    _, out = evaluated
    runs = api.load(out).query("region in ('chase', 'walk')")
    cycles = runs.set_index(["workload", "label", "repeat"])["cycles"].sort_index()
    ratios = {
        name: [cycles[name, "tiny", n] / cycles[name, "software", n] for n in (1, 2, 3)]
        for name in ("chase", "hello")
    }
    means = [math.sqrt(one * other) for one, other in zip(*ratios.values(), strict=True)]
    summary = {
        (line["workload"], line["label"]): line
        for line in lines(out / "summary.csv")
        if line["region"] == "(all regions)"
    }
    assert float(summary["chase", "tiny"]["mean"]) == pytest.approx(cycles["chase", "tiny"].mean())
    assert float(summary["chase", "tiny"]["relative"]) == pytest.approx(
        statistics.fmean(ratios["chase"]), rel=1e-4
    )
    assert float(summary["geomean", "tiny"]["relative"]) == pytest.approx(
        statistics.fmean(means), rel=1e-4
    )
    assert float(summary["geomean", "software"]["relative"]) == 1
    assert len(api.summary(out)) == len(lines(out / "summary.csv"))


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (3, 4.303), (10, 2.262), (31, 2.042)])
def test_an_interval_is_students(count, t):
    """The critical values are those of NIST's e-Handbook of Statistical Methods, 1.3.6.7.2."""
    values = [n * n for n in range(count)]
    expected = t * statistics.stdev(values) / math.sqrt(count)
    assert Estimate(dict(enumerate(values))).confidence == pytest.approx(expected, rel=1e-3)


def test_rows_carry_their_regions_counters_and_rates(evaluated):
    _, out = evaluated
    tiny = [line for line in lines(out / "results.csv") if line["label"] == "tiny"]
    hop, region = (
        next(line for line in tiny if line[key] == name)
        for key, name in (("row", "hop"), ("region", "chase"))
    )
    assert int(hop["fot.misses"]) == int(hop["samples"]) == 3 * 1024
    assert (float(hop["fot.miss_rate"]), hop["cycles"], hop["ring0.fot.misses"]) == (1, "", "0")
    assert hop["stack.fot_misses"] == region["stack.fot_misses"] != "0"
    frame = api.load(out).query("label == 'tiny' and row == 'hop'")
    assert list(frame["fot.misses"]) == [3 * 1024] * 3


def test_more_repeats_reuse_the_earlier_ones(tmp_path):
    spec = 'workload = "hashstore"\nargs = [3000]\nengine = "quick"\nrepeat = '
    assert sweep(tmp_path, spec + "2")["ran"] == 2
    again = sweep(tmp_path, spec + "4")
    assert (again["ran"], again["reused"]) == (2, 2)
    runs = lines(tmp_path / "out/results.csv")
    assert len({line["cycles"] for line in runs}) == len({line["l2.misses"] for line in runs}) == 4
    assert len({line["instructions"] for line in runs}) == 1


@both_engines
def test_a_perturbation_moves_the_stack_the_pages_and_the_latencies(engine, tmp_path):
    body = """
        char local, *memory[] = {twz_obj_new(TWZ_RW), twz_obj_new(TWZ_RW | TWZ_PERSISTENT)};
        twz_printf("%p", (void *)&local);
        for (int kind = 0; kind < 2; kind++)
            for (int page = 0; page < 24; page++) memory[kind][page * TWZ_PAGE_SIZE] = 1;
        twz_setup_done();
        for (int kind = 0; kind < 2; kind++) {
            volatile char *first = memory[kind];
            for (int n = 0; n < 12; n++) {
                twz_clflush(first);
                __asm__ volatile("mfence");
                twz_region_begin(kind ? "nvm" : "dram");
                (void)*first;
                twz_region_end(kind ? "nvm" : "dram");
            }
            twz_region_begin(kind ? "nvm pages" : "dram pages");
            for (int n = 0; n < 240; n++) (void)first[n % 24 * TWZ_PAGE_SIZE];
            twz_region_end(kind ? "nvm pages" : "dram pages");
        }
        return 0;"""
    # In a direct-mapped L2, pages collide or not by where they lie.
    machine = {"l2__size": "128KiB", "l2__ways": 1, "l1d__size": "4KiB", "l1d__ways": 1}
    path = program(tmp_path, body)
    runs = [
        twzsim(
            "run",
            path,
            *engine,
            *settings(**machine, run__fast_forward="on", run__perturbation=seed),
        )
        for seed in (1, 2, 3)
    ]
    assert len({run["console"] for run in runs}) == 3
    for name, measure in (
        ("dram", "miss_cycles"),
        ("nvm", "miss_cycles"),
        ("dram pages", "misses"),
        ("nvm pages", "misses"),
    ):
        own = [region for run in runs for region in run["regions"] if region["name"] == name]
        assert len({region["counters"][f"l2.{measure}"] for region in own}) > 1, name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("repeat = 0", "repeat"),
        ('repeat = 5000\n[grid]\n"cpu.width" = [1, 2, 3]', "15,000 runs"),
        ('repeat = 2\n[set]\n"run.perturbation" = 4', "only one of them"),
        ('[grid]\nworkload = ["hello", "chase"]', "both set and swept"),
        ('[[points]]\n"cpu.widht" = 2', "entry 1: unknown key 'cpu.widht'; did you mean"),
        ('[[points]]\n"cpu.width" = [2, 3]', "lists belong in [grid]"),
        ('[[points]]\n"cpu.width" = 4\n[[points]]', "are the same"),
        ('[[points]]\n"cpu.width" = 2\n[grid]\n"cpu.width" = [1]', "both [grid] and [[points]]"),
        ('[[points]]\nworkload = "helo"', "did you mean 'hello'"),
        ('baseline = { "cpu.width" = 3 }\n[grid]\n"cpu.width" = [1, 2]', "they have 1, 2"),
        ('baseline = { "cpu.cores" = 1 }\n[grid]\n"cpu.width" = [1, 2]', "unknown swept key"),
        (
            'baseline = { label = "a" }\n[[points]]\nlabel = "a"\n[[points]]\nworkload = "chase"',
            "no point to be normalised to",
        ),
    ],
)
def test_a_bad_evaluation_is_refused_before_it_runs(content, cause, tmp_path):
    assert cause in sweep(tmp_path, f'workload = "hello"\n{content}', *QUICK, status=2)["error"]
    assert not (tmp_path / "out").exists()


def test_compare_names_the_parameters_the_cause_and_the_function(evaluated):
    _, out = evaluated
    names = [f"{out}:workload=chase,label={label}" for label in ("software", "tiny")]
    found = twzsim("compare", *names)
    differing = {each["key"]: (each["a"], each["b"]) for each in found["parameters"]}
    assert differing.keys() == {"guest", "guest.pointers", "fot.entries", "fot.hit_cycles"}
    assert differing["fot.entries"] == (32, 2)
    (chase,) = (region for region in found["regions"] if region["region"] == "chase")
    for part in ("causes", "functions"):
        assert sum(each["change"] for each in chase[part]) == chase["change"] > 0
    assert (chase["causes"][0]["cause"], chase["functions"][0]["function"]) == (
        "fot_misses",
        "follow",
    )
    assert api.compare(*names)["rows"] == found["rows"]
    assert "fot_misses" in text("compare", *names)


def test_compare_takes_folders_points_and_documents(evaluated, tmp_path):
    _, out = evaluated
    document = twzsim("run", "hello", *QUICK, "--out", tmp_path / "run")
    (tmp_path / "saved.json").write_text(json.dumps(document))
    same = twzsim("compare", tmp_path / "run", tmp_path / "saved.json")
    assert (same["parameters"], {each["change"] for each in same["regions"]}) == ([], {0})
    point = next(
        line["point"] for line in lines(out / "results.csv") if line["workload"] == "hello"
    )
    assert "--profile" in twzsim("compare", tmp_path / "run", out / "points" / point)["notes"][0]
    (tmp_path / "other.json").write_text("[1]")
    for name, cause in (
        (out, f"as in {out}:label=software"),
        (f"{out}:label=huge", "they have software, tiny"),
        (f"{out}:lable=tiny", "did you mean 'label'"),
        (out / "result.json", "not one run's result"),
        (tmp_path / "other.json", "not a twzsim result"),
        (tmp_path / "none", "there is no result"),
    ):
        assert cause in refusal("compare", tmp_path / "run", name)

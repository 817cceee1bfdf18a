import json

import pytest

import shiftwatch
from shiftwatch.cli import main
from shiftwatch_backend.files import write_events
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.search.dijets import REGION, dijets

WHERE = ["--resonant", "mjj", "--region", "3.3,3.7"]


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("data", 1), ("simulation", 2)):
        (tmp_path / name).write_bytes(write_events(Sample.of(dijets(2000, seed=seed))))

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(arguments)
        return exit.value.code, *capsys.readouterr()

    return run


def test_json_is_the_python_calls_result_and_nothing_else(run):
    status, out, _ = run("search", "data", "--reference", "simulation", *WHERE, "--json")
    same = shiftwatch.search(
        dijets(2000, seed=1), dijets(2000, seed=2), resonant="mjj", region=REGION
    )
    assert (status, out) == (0, same.model_dump_json() + "\n")
    assert {"p_value", "z", "mutual_information", "methods"} <= set(json.loads(out))


def test_text_and_report_both_say_that_plain_cwola_assumes_independence(run, tmp_path):
    status, out, _ = run("search", "data", *WHERE, "--report", "search.html")
    assert status == 0
    for text in (out, (tmp_path / "search.html").read_text()):
        assert "plain CWoLa" in text
        assert "bump hunt" in text.lower()


def test_independence_prints_its_verdict_and_writes_a_report(run, tmp_path):
    status, out, _ = run("independence", "data", "mjj", "delta_m", "--report", "out.html")
    assert status == 0
    assert "Mutual information of mjj and delta_m" in out
    assert "mjj against delta_m" in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--region", "3.3"], "--region is '3.3'; it takes two numbers"),
        (["--region", "3.7,3.3"], "Error: The region 3.7 to 3.3 is empty"),
        (["--region", "5,6"], "holds no event"),
        (["--sidebands", "3.4,3.9"], "must enclose the region"),
        (["--features", "mjj,m_light"], "'mjj' is listed as a feature"),
        (["--reference", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(run, arguments, cause):
    status, out, err = run("search", "data", *WHERE, *arguments)
    assert (status, out) == (2, "")
    assert cause in err

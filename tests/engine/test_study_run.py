"""However a study is run, stopped or resumed, it gives the same tables."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, listener, read_raster, rewrite_raster

from sdm_engine import Cancelled, FitError, InputError, OutputError, Progress
from sdm_engine.__main__ import main
from sdm_engine.base.output_record import STATE, StudyFolder, folder_name
from sdm_engine.study.create import create_study
from sdm_engine.study.presets import study_text
from sdm_engine.study.run import joined, run_study


def write_study(folder, example, records, added=(), **more):
    records.to_csv(folder / "records.csv", index=False)
    small = {"algorithms": ["glm", "bioclim"], "background_points": 400, "folds": 2} | more
    small["consensus"] = ["mean", "pca"]
    futures = [example.folder / "future", *added]
    text = study_text("general", "records.csv", example.climate, futures, **small)
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return folder / "study.toml"


def tables_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def files_in(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and STATE not in path.parts]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def wait_until(condition):
    for _ in range(24_000):
        if found := condition():
            return found
        time.sleep(0.005)
    pytest.fail("It never happened.")


@pytest.fixture(scope="module")
def records(example):
    table = pd.read_csv(example.occurrences)
    names = ("../Abies alba", "Pinus/nigra: CON", "Picea fennica")
    return table.assign(
        species=table["species"].map(dict(zip(example.species, names, strict=True)))
    )


@pytest.fixture(scope="module")
def study(example, records, tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), example, records)


@pytest.fixture(scope="module")
def finished(study):
    """The output of one undisturbed thread."""
    run = run_study(study, study.parent / "out", threads=1)
    assert not run.failed and pd.read_csv(run.tables["results"])["species"].nunique() == 3
    return study.parent / "out"


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def test_two_threads_give_the_same_tables(study, finished, tmp_path):
    run_study(study, tmp_path, threads=2)
    assert tables_in(tmp_path) == tables_in(finished)
    assert len(list(tmp_path.glob("species/*"))) == 3
    assert tables_in(tmp_path / "analyses") == tables_in(finished / "analyses")
    assert pd.read_csv(tmp_path / "analyses" / "mantel.csv")["r"][0] > 0
    assert (tmp_path / "report.html").exists() and list(tmp_path.glob("analyses/*.csv"))
    assert (
        not pd.read_csv(tmp_path / "climates.csv")
        .duplicated(["gcm", "emissions", "period", "variable"])
        .any()
    )


def test_a_zipped_report_has_the_studys_page_and_figures(study, finished, copy, tmp_path):
    run_study(study, copy, report=tmp_path / "figures.zip")
    shutil.unpack_archive(tmp_path / "figures.zip", tmp_path / "unpacked")
    page = (copy / "report.html").read_bytes()
    assert page == (tmp_path / "unpacked" / "report.html").read_bytes()
    assert len(list(tmp_path.glob("unpacked/figures/*.svg"))) == page.count(b"<figure>") > 0


def test_a_cluster_that_loses_a_worker_gives_the_same_tables(study, finished, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import LocalCluster

    with (
        LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path / "dask"),
        ) as cluster,
        ThreadPoolExecutor(1) as pool,
    ):
        out, victim = tmp_path / "out", cluster.workers[0]
        running = pool.submit(run_study, study, out, scheduler=cluster.scheduler_address)
        # A species gets its scratch folder as it starts, so both workers are then busy.
        wait_until(lambda: running.done() or len(list(out.glob(f"{STATE}/work/*/*"))) >= 2)
        tasks = list(cluster.scheduler.workers[victim.worker_address].processing)
        psutil.Process(victim.pid).kill()
        wait_until(lambda: running.done() or any(task.suspicious for task in tasks))
        assert not running.result().failed
        assert any(task.suspicious for task in tasks)
    assert tables_in(out) == tables_in(finished)


def test_a_killed_run_resumes(study, finished, tmp_path):
    command = [sys.executable, "-m", "sdm_engine", study, "--output", tmp_path, "--threads", "1"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("Finished") for line in process.stdout)
            psutil.Process(process.pid).suspend()
            with pytest.raises(OutputError, match="Another run"):
                run_study(study, tmp_path)
        finally:
            process.kill()
    killed = 1 if os.name == "nt" else -signal.SIGKILL
    assert process.returncode == killed and not tables_in(tmp_path)
    run = run_study(study, tmp_path)
    assert run.reused and run.pending
    assert tables_in(tmp_path) == tables_in(finished)
    assert not (tmp_path / STATE / "work").exists()


def test_a_cancelled_run_keeps_its_finished_species(study, tmp_path):
    log = []
    progress = Progress(log.append, cancelled=lambda: any("Finished" in line for line in log))
    with pytest.raises(Cancelled, match="resume"):
        run_study(study, tmp_path, progress=progress)
    assert len(run_study(study, tmp_path, dry_run=True).reused) == 1


def test_only_what_changed_is_redone_and_a_failure_stops_nothing(example, records, copy, tmp_path):
    kept, damaged, broken = records["species"].unique()
    lost = next((copy / "species" / folder_name(damaged)).rglob("*.tif"))
    lost.write_bytes(b"")
    notes = copy / "species" / folder_name(broken) / "notes.txt"
    notes.write_text("mine")
    before, rows = files_in(notes.parent), pd.read_csv(copy / "results.csv")
    at_sea = records.assign(longitude=records["longitude"].mask(records["species"] == broken, -170))
    run = run_study(write_study(tmp_path, example, at_sea), copy)
    assert run.reused == (kept,) and list(run.failed) == [broken] and lost.stat().st_size
    assert pd.read_csv(copy / "failures.csv").to_numpy().tolist() == [[broken, run.failed[broken]]]
    assert set(pd.read_csv(copy / "results.csv")["species"]) == {kept, damaged}
    assert files_in(notes.parent).items() > before.items()
    assert run.failed[broken] in (notes.parent / "OUT_OF_DATE.txt").read_text()
    earlier = pd.read_csv(notes.parent / "earlier_results.csv")
    assert earlier.equals(rows[rows["species"] == broken].reset_index(drop=True))
    assert not run_study(write_study(tmp_path, example, records), copy).pending
    assert files_in(notes.parent) == before
    reseeded = write_study(tmp_path, example, records, seed=1)
    assert not run_study(reseeded, copy, dry_run=True).reused


def test_a_study_whose_species_all_fail_says_why_and_loses_nothing(
    example, records, copy, tmp_path
):
    before = files_in(copy)
    with pytest.raises(FitError, match="Every species failed"):
        run_study(write_study(tmp_path, example, records.assign(longitude=-170)), copy)
    assert len(pd.read_csv(copy / "failures.csv")) == 3
    del before["failures.csv"]
    assert files_in(copy).items() > before.items()


@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"change": lambda values: values * 10}, "GCM-Z.*other units"),
        ({"crs": "EPSG:32755"}, "GCM-Z.*does not overlap"),
    ],
)
def test_a_bad_future_is_refused_before_any_work(
    example, records, copy, tmp_path, fault, message, dry_run
):
    added = rewrite_raster(example.futures[0], tmp_path / "GCM-Z_ssp585_2081-2100.tif", **fault)
    before = files_in(copy)
    with pytest.raises(InputError, match=message):
        run_study(write_study(tmp_path, example, records, [added]), copy, dry_run=dry_run)
    assert files_in(copy) == before


def test_the_dry_run_refuses_coordinates_without_a_crs(example, records, tmp_path):
    metres = records.assign(longitude=records.longitude * 1e5, latitude=records.latitude * 1e5)
    with pytest.raises(InputError, match="CRS"):
        run_study(write_study(tmp_path, example, metres), tmp_path / "out", dry_run=True)
    group = tmp_path / "group.csv"
    metres.to_csv(group, index=False)
    study = write_study(tmp_path, example, records, target_group=group)
    with pytest.raises(InputError, match=r"group\.csv.*CRS"):
        run_study(study, tmp_path / "out", dry_run=True)


def test_bad_destinations_are_refused_before_any_work(study, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(OutputError, match=r"results\.csv"):
        run_study(study, tmp_path)
    with pytest.raises(OutputError, match="Cannot write"):
        run_study(study, tmp_path / "results.csv")
    with pytest.raises(OutputError, match="report"):
        run_study(study, tmp_path / "out", report=study)
    assert tables_in(tmp_path) == {"results.csv": b"mine"} and len(os.listdir(tmp_path)) == 1
    with pytest.raises(InputError, match="No Dask scheduler"):
        run_study(study, tmp_path / "out", scheduler="nonsense://")


def test_publishing_spares_files_that_it_did_not_write(tmp_path):
    folder = StudyFolder(tmp_path / "out")

    def publish(*names):
        with folder.locked() as scratch:
            for name in names:
                (scratch / name).write_text("ours")
            folder.publish("part", scratch)

    publish("stale", "replaced")
    (folder.path / "replaced").write_text("mine")
    publish("new")
    assert sorted(os.listdir(folder.path)) == [STATE, "new", "replaced"]
    with pytest.raises(OutputError, match="replaced"):
        publish("replaced")
    for damaged in "{", json.dumps({"files": {"../elsewhere": [0, ""]}}):
        (folder.path / STATE / "part.json").write_text(damaged)
        with pytest.raises(OutputError, match="cannot be read"):
            publish()


def test_the_command_estimates_and_refuses(study, capsys):
    assert main([str(study), "--dry-run"]) == 0
    said = capsys.readouterr().out
    assert "3 species, each with 6 fits" in said and "MB of disk" in said
    assert not (study.parent / "study_output").exists()
    assert main([str(study.with_name("absent.toml"))]) == 1
    assert "absent.toml" in capsys.readouterr().err


def test_a_new_study_file_that_cannot_run_says_what_to_edit(example, tmp_path):
    progress, messages = listener()
    layers, futures = [example.climate, example.elevation], example.folder / "future"
    path = create_study(
        tmp_path / "s.toml", example.occurrences, layers, futures, progress=progress
    )
    assert path.exists() and "static" in messages[0]
    with pytest.raises(OutputError, match="also an input"):
        create_study(path, path)


@given(st.text(max_size=300))
def test_any_species_has_a_folder_of_its_own(species):
    name = folder_name(species)
    assert len(name.encode()) < 250 and not set(name) & set('/\\:*?"<>|. \0')
    assert name.casefold() != folder_name(f"{species}.").casefold()


def test_tables_with_different_columns_are_joined():
    first = {"traits": {"species": ["a"], "x": [1]}, "climates": {"gcm": ["g"]}}
    second = {"traits": {"species": ["b"], "y": [2]}, "climates": {"gcm": ["g", "h"]}}
    assert joined([first, second]) == {
        "traits": {"species": ["a", "b"], "x": [1, None], "y": [None, 2]},
        "climates": {"gcm": ["g", "h"]},
    }


def test_richness_counts_the_ranges_and_goes_with_its_setting(example, records, tmp_path):
    out = tmp_path / "out"
    run_study(path := write_study(tmp_path, example, records, richness=True), out)
    futures = sorted({item.name for item in out.glob("change/*/*.tif")})
    assert len(futures) > 1 and len(list(out.glob("change/*/*.tif"))) == 3 * len(futures)
    now = read_raster(out / "richness" / "baseline.tif")
    for name in futures:
        classes = np.array([read_raster(item) for item in out.glob(f"change/*/{name}")])
        later, gain, loss, _ = read_raster(out / "richness" / name, None)
        known = ~np.isnan(now)
        np.testing.assert_array_equal(loss[known], (classes == 1).sum(axis=0)[known])
        np.testing.assert_array_equal(later, now + gain - loss)
    before = files_in(out / "richness")
    run_study(path, out)
    assert files_in(out / "richness") == before
    run_study(write_study(tmp_path, example, records), out)
    assert not [*out.glob("richness/*"), *out.glob("change/*/*")]

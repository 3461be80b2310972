"""Train on presence-only records and test on independent surveys (Elith et al. 2020)."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.job import VARIABLES, Job
from benchmarks.peers import run_maxent_folds
from benchmarks.skill import Case, paired, results
from benchmarks.tables import compared, show, tool

CRS = {"AWT": 28355, "CAN": 4008, "NSW": 4326, "NZ": 27200, "SA": 4326, "SWI": 21781}
CLASSES = ("ontveg", "vegsys", "age", "toxicats", "calc")
BACKGROUNDS = {"random": "Random background", "target_group": "Target group"}


def cases(folder: Path, background: str) -> Iterator[Case]:
    """Every species that has a survey. With a target group, the random points are given too."""
    for region, crs in CRS.items():
        records, points = (pd.read_csv(folder / f"{region}train_{k}.csv") for k in ("po", "bg"))
        variables = list(records.columns[6:])
        for name, group in records.groupby("group"):
            end = f"_{name}" if region in ("AWT", "NSW") else ""
            test, survey = (
                pd.read_csv(folder / f"{region}test_{k}{end}.csv") for k in ("env", "pa")
            )
            arguments = {
                "predictor_fields": variables,
                "categorical": ",".join(name for name in variables if name in CLASSES),
                "crs": f"EPSG:{crs}",
                "background": points,
                "target_group": group if background == "target_group" else None,
            }
            for species, own in group.groupby("spid"):
                if species in survey:
                    labels = {"species": species, "region": region, "presences": len(own)}
                    yield Case(labels, own, test, survey[species].to_numpy() > 0, arguments)


def accuracy(job: Job, data: Path) -> None:
    """The default ensemble, and our Maxent alone, against the Maxent program's scores."""
    program = pd.read_csv(data / "nceas" / "maxent_scores.csv", index_col="species")
    for background, title in BACKGROUNDS.items():
        found = results(cases(data / "nceas", background), _skills).set_index("species")
        found[["program_auc", "program_cor"]] = program[[f"auc_{background}", f"cor_{background}"]]
        found.to_csv(job.folder / f"accuracy_{background}.csv")
        sizes = pd.cut(found["presences"], [0, 19, 59, 199, np.inf], labels=_SIZES)
        parts = [("All", found), *found.groupby("region"), *found.groupby(sizes, observed=True)]
        show(f"{title}: mean AUC and correlation", _HEADER, [_row(*part) for part in parts])
        ours = found["maxent_auc"]
        print(f"\nOur maxent: AUC {ours.mean():.4f}, {paired(ours, found['program_auc'])}")
        if "group_auc" in found:
            print(f"The default with no random points: AUC {found['group_auc'].mean():.4f}")
        _members(found)


def _members(found: pd.DataFrame) -> None:
    """What each member adds, and the AUC if each region's members are picked by the others."""
    columns = [name for name in found if name.startswith("without ")]
    without = found[columns].apply(lambda column: column.fillna(found["auc"]))
    gains = without.rsub(found["auc"], axis=0)
    means = pd.concat([gains.mean().rename("All"), gains.groupby(found["region"]).mean().T], axis=1)
    rows = [[name[8:], *map("{:+.4f}".format, row)] for name, row in means.iterrows()]
    show("AUC that each member adds", ["", *means.columns], rows)
    choices = without.assign(none=found["auc"])
    picked = [
        choices[found["region"] == region][choices[found["region"] != region].mean().idxmax()]
        for region in CRS
    ]
    print(
        "\nLeaving out any member that the other regions do better without: "
        f"{pd.concat(picked).mean():.4f}"
    )


_SIZES = ["under 20 presences", "20-59", "60-199", "200 or more"]
_HEADER = ["", "Species", "Maxent", "Ours", "Difference", "Maxent, r", "Ours, r", "Difference"]


def _skills(case: Case) -> dict[str, float]:
    model = case.fit(None)
    scores = {"": case.predicted(model), "maxent_": case.scores("maxent")}
    if case.arguments["target_group"] is not None:
        scores["group_"] = case.scores(None, background=None)
    found = {f"{k}{name}": v for k, s in scores.items() for name, v in case.skill(s).items()}
    members = model.member_scores(case.test[model.sample.names].to_numpy(np.float32).T)
    for index, member in enumerate(model.members):
        found[f"without {member.label}"] = case.skill(np.delete(members, index, 0).mean(0))["auc"]
    return found


def _row(name: object, part: pd.DataFrame) -> list[str]:
    cells = [str(name), str(len(part))]
    for measure in ("auc", "cor"):
        ours, theirs = part[measure], part[f"program_{measure}"]
        cells += [f"{theirs.mean():.4f}", f"{ours.mean():.4f}", paired(ours, theirs)]
    return cells


def validation(job: Job, data: Path) -> None:
    """The default fit against Maxent's five folds and final fit, as whole commands on two cores."""
    jobs = {"The speed job": (job.presences, job.background, VARIABLES, {})}
    for background, title in BACKGROUNDS.items():
        found = sorted(cases(data / "nceas", background), key=lambda case: len(case.records))
        for case in (found[len(found) // 2], found[-1]):
            name = f"{title}, {len(case.records):,} presences"
            jobs[name] = _files(case, job.folder / f"{background}_{case.labels['species']}")
    rows = []
    for name, (presences, background, variables, more) in jobs.items():
        classes = [f"togglelayertype={k}" for k in variables if k in CLASSES]
        theirs = run_maxent_folds(presences, background, job.folder / "folds", *classes)
        inputs = {"OCCURRENCES": presences, "BACKGROUND": background, **more}
        ours = tool(
            "fitensemble", 2, **inputs, PREDICTOR_FIELDS=variables, OUTPUT=job.folder / "ours.sdmz"
        )
        rows.append(compared(name, theirs.seconds, ours.seconds))
    show("Five folds and a final fit; ours includes QGIS", ["", "Maxent", "Ours", "Ratio"], rows)


def _files(case: Case, folder: Path) -> tuple[Path, Path, Sequence[str], dict[str, object]]:
    """Presences and background as Maxent takes them, the variables, and our other parameters."""
    folder.mkdir(exist_ok=True)
    given, group = case.arguments, case.arguments["target_group"]
    more = {"CRS": given["crs"], "CATEGORICAL": given["categorical"]}

    def written(name: str, table: pd.DataFrame) -> Path:
        table[["spid", "x", "y", *given["predictor_fields"]]].to_csv(folder / name, index=False)
        return folder / name

    background = written("random.csv", given["background"])
    if group is not None:
        more |= {"BACKGROUND": background, "TARGET_GROUP": written("group.csv", group)}
        background = written("sites.csv", group.drop_duplicates(["x", "y"]))
    return written("presences.csv", case.records), background, given["predictor_fields"], more

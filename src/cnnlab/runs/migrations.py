"""Brings what a folder of format 1 holds to format 2, in memory. The folder is never rewritten.

Each file is judged by its own content, because finishing an old run adds files of format 2.
"""

from typing import Any

from cnnlab.analysis.intervals import wilson_interval

Values = dict[str, Any]


def migrate_record(record: Values) -> None:
    if record["format"] > 1:
        return
    source, seed, validation, test, group, limit = record["split_rule"]
    temperature = record.pop("temperature")
    record |= {
        "format": 2,
        "split_rule": {
            "source": source,
            "split_seed": seed,
            "validation": validation,
            "test": test,
            "limit": limit,
            "group": group or "auto",
        },
        "unused": None,
        "task": "single_label",
        "image": record["image"] | {"srgb": False},
        "score": record.pop("accuracy"),
        "calibration": temperature and {"temperature": [temperature]},
    }


def migrate_config(config: Values) -> None:
    """One seed used to decide both the splits and the training."""
    data = config.get("data")
    if isinstance(data, dict) and "split_seed" not in data and "seed" in config:
        data |= {"split_seed": config["seed"], "task": "single_label", "folds": 0}


def migrate_metrics(metrics: Values) -> None:
    if "task" in metrics:
        return
    metrics |= {"task": "single_label", "corrected": 0}
    for row in metrics["per_class"].values():
        row["recall_interval"] = (
            wilson_interval(row["recall"], row["count"]) if row["count"] else None
        )


def migrate_splits(rows: list[dict[str, str]]) -> None:
    for row in rows:
        row.setdefault("group", row["digest"])
        row.setdefault("fold", "")


def migrate_metadata(metadata: Values) -> None:
    """Such a model was trained on pictures whose colour profile was ignored."""
    if metadata["format"] == 1:
        metadata["image"]["srgb"] = False
        metadata |= {"task": "single_label", "thresholds": [], "identity": ""}

"""Embeds each line of a set of text files with Ray Data, on one machine or a cluster.

The result is a folder of Parquet files with the columns `text` and `embedding`, in no set order.
"""

import argparse
import os
from typing import Any

import ray.data

import fuselet


class Worker:
    """Ray makes one for each of its actors. Unpickling `model` loads it on that machine."""

    def __init__(self, model: fuselet.Model) -> None:
        self.model = model

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {**batch, "embedding": self.model.embed(batch["text"])}


def location(text: str) -> str:
    """Workers do not start in this program's folder."""
    return text if "://" in text else os.path.abspath(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a Hub name, or a folder that every machine has")
    parser.add_argument(
        "texts", type=location, help="a file, folder or URI, as every machine sees it"
    )
    parser.add_argument("output", type=location, help="a new folder or URI, likewise")
    parser.add_argument("--cpus", type=int, default=1, help="for each worker (default: 1)")
    options = parser.parse_args()
    if options.cpus < 1:
        parser.error("--cpus must be at least 1")

    # Ray reserves CPUs but does not confine a worker to them, so the model is told its share.
    model = fuselet.load(options.model, threads=options.cpus)
    lines = ray.data.read_text(options.texts, encoding="utf-8-sig")
    embedded = lines.map_batches(
        Worker,
        fn_constructor_args=[model],
        num_cpus=options.cpus,
        batch_size=256,
        compute=ray.data.ActorPoolStrategy(min_size=1),
    )
    embedded.write_parquet(options.output, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    main()

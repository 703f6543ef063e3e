"""Checks that each architecture trains on other backbones, with a short run on 150 sentences of Resume."""

import argparse
from tempfile import TemporaryDirectory

import kgner

BACKBONES = ["FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbones", nargs="*", default=BACKBONES)
    backbones = parser.parse_args().backbones
    dev, options = kgner.load_data("resume:dev:60").docs, {"epochs": 3, "listen": 0, "lr": 1e-3, "head_lr": 1e-2}
    for backbone in backbones:
        for arch in ("bert", "kgner", "fusion"):
            with TemporaryDirectory() as output_directory:
                kgner.train(
                    "resume:train:150",
                    output_directory,
                    dev=dev[:10],
                    arch=arch,
                    backbone=backbone,
                    progress=False,
                    **options,
                )
                predicted = kgner.load(output_directory).tag_many(doc.text for doc in dev[10:])
                print(f"{backbone}\t{arch}\t{kgner.score(dev[10:], predicted).f1:.1f}", flush=True)


if __name__ == "__main__":
    main()

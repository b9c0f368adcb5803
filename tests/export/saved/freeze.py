"""Write the current format's folder: `python -m tests.export.saved.freeze`.

Models that the folder already holds are left as they are, since they stand for users' old files.
"""

import json
import pickle
import warnings
from pathlib import Path

import fastnn
from fastnn._core.portable import FORMAT
from tests.every_model.models import CASES
from tests.export.examples import given_models, outputs, resume

SMALL = {"max_iter": 3, "n_iter": 3, "shape": (2, 2), "hidden_layer_sizes": (3,)}
SMALL |= {"min_samples_split": 5}


def examples():
    for case in CASES:
        X, y = case.data(18, 3)
        yield case.make(**case.known(**SMALL)).fit(X, y), X, y
    for model in given_models().values():
        yield model, None, None


def main():
    folder = Path(__file__).with_name(f"format_{FORMAT}")
    folder.mkdir(exist_ok=True)
    index, pickles = folder / "expected.json", folder / "models.pickle"
    expected = json.loads(index.read_text()) if index.exists() else {}
    added = {}
    for model, X, y in examples():
        if (name := type(model).__name__) in expected:
            continue
        fastnn.save(model, folder / f"{name}.fastnn")
        added[name] = pickle.loads(pickle.dumps(model))
        expected[name] = {"outputs": outputs(model, X)}
        if X is not None:
            expected[name] |= {"X": X, "y": y, "resumed": outputs(resume(model, X, y), X)}
    if added:
        with open(pickles, "ab") as file:  # appended, so that the earlier bytes stay
            pickle.dump(added, file, protocol=4)
        index.write_text(json.dumps(expected, default=lambda array: array.tolist()) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()

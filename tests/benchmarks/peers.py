"""The peers, in an environment of their own: pip install anomalib timm scikit-learn onnx

    python -m tests.benchmarks.peers score CASES peers.json [PEER...]    their accuracy; an interrupted run goes on
    python -m tests.benchmarks.peers export FOLDER                       anomalib's models as ONNX, to be timed

PaDiM, PatchCore and AnomalyDINO are anomalib's own models at their default settings, and learn from good images only.
The probes are logistic regression on a network's image features, and see every label.

A probe's own threshold is at even odds. That of the others is anomalib's: the best F1 on images that they have not
learnt from, here the draw's defects and a fifth of its good images.
"""

import json
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from anomalib.models.components.sampling.k_center_greedy import KCenterGreedy
from anomalib.models.image.anomaly_dino.torch_model import AnomalyDINOModel
from anomalib.models.image.padim.torch_model import PadimModel
from anomalib.models.image.patchcore.torch_model import PatchcoreModel
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

from tests.benchmarks.case_folder import find_cases
from tests.benchmarks.catching import catching

PROBES = {"Probe, ResNet-18": "resnet18.tv_in1k", "Probe, DINOv2": "vit_small_patch14_dinov2"}
ONE_CLASS = {
    "PaDiM": (PadimModel, "feature_extractor", lambda model: model.fit()),
    "PatchCore": (
        partial(PatchcoreModel, ["layer2", "layer3"]),
        "feature_extractor",
        lambda model: model.subsample_embedding(0.1),
    ),
    "AnomalyDINO": (AnomalyDINOModel, "feature_encoder", lambda model: model.fit()),
}
EXPORT_IMAGES = 40
"""A memory bank, and so the time per frame, grows with the good images."""


def update_distances(self, cluster_center):
    """The coreset's update as one matrix-vector product. It picks the same points; the stock one takes minutes."""
    if self.min_distances is None:
        self.norms = self.features.square().sum(1)
    centre = self.features[cluster_center].squeeze()
    distances = (self.norms - 2 * (self.features @ centre) + centre @ centre).clamp_min(0).sqrt()[:, None]
    self.min_distances = distances if self.min_distances is None else torch.minimum(self.min_distances, distances)


def tensor(path):
    """Square images become anomalib's 256 x 256, and long ones keep their shape."""
    image = cv2.imread(str(path))[..., ::-1]
    height, width = image.shape[:2]
    size = (256, 256) if height == width else (512, 256) if min(width, height) > 256 else (width, height)
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if width > size[0] else cv2.INTER_LINEAR)
    normalised = (image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.from_numpy(normalised.astype("f")).permute(2, 0, 1)[None]


class Remembered(torch.nn.Module):
    """A feature extractor that computes each image once for all draws."""

    def __init__(self, inner):
        super().__init__()
        self.inner, self.seen, self.key = inner, {}, None

    def forward(self, x):
        if self.key not in self.seen:
            self.seen[self.key] = {name: value.half() for name, value in self.inner.eval()(x).items()}
        return {name: value.float() for name, value in self.seen[self.key].items()}


def detection(case, scores, threshold):
    defective = [not case.is_good(image) for image in case.test]
    return {"figure": metrics.roc_auc_score(defective, scores), **catching(scores, defective, threshold)}


def one_class(name, case):
    make, slot, finish = ONE_CLASS[name]
    extractor = None

    def run(model, image):
        extractor.key = image
        return model(tensor(case.folder / image))

    def scores(good, images):
        nonlocal extractor
        torch.manual_seed(0)
        model = make().train()
        extractor = extractor or Remembered(getattr(model, slot))
        setattr(model, slot, extractor)
        for image in good:
            run(model, image)
        finish(model)
        return [float(run(model.eval(), image).pred_score) for image in images]

    for draw in case.draws:
        good = list(filter(case.is_good, draw))
        learnt = [image for number, image in enumerate(good) if number % 5]
        held = [image for image in draw if image not in learnt]
        precision, recall, thresholds = metrics.precision_recall_curve(
            [i not in good for i in held], scores(learnt, held)
        )
        threshold = thresholds[np.argmax((precision * recall / (precision + recall + 1e-9))[:-1])]
        yield detection(case, scores(good, case.test), threshold)


def probe(name, case):
    any_size = {"dynamic_img_size": True, "dynamic_img_pad": True} if "vit" in PROBES[name] else {}
    net = timm.create_model(PROBES[name], pretrained=True, num_classes=0, **any_size).eval()
    features = {image: net(tensor(case.folder / image))[0].numpy() for image in set(case.test).union(*case.draws)}
    code = MultiLabelBinarizer().fit(map(case.labels, case.rows))
    for draw in case.draws:
        (x, y), (query, truth) = (
            ([features[image] for image in part], code.transform(map(case.labels, part))) for part in (draw, case.test)
        )
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
        if case.has_good:
            good = list(code.classes_).index("good")
            yield detection(case, model.fit(x, 1 - y[:, good]).decision_function(query), 0)
        elif truth.sum(axis=1).max() > 1:
            yield {"figure": 1 - metrics.hamming_loss(truth, OneVsRestClassifier(model).fit(x, y).predict(query))}
        else:
            found = model.fit(x, y.argmax(axis=1)).predict(query)
            yield {"figure": metrics.balanced_accuracy_score(truth.argmax(axis=1), found)}


def score(cases, output, *names):
    results = json.loads(output.read_text()) if output.exists() else {}
    for case in find_cases(cases):
        for name in [*(ONE_CLASS if case.has_good else ()), *PROBES]:
            if name in (names or [name]) and name not in results.setdefault(case.name, {}):
                draws = list((probe if name in PROBES else one_class)(name, case))
                results[case.name][name] = {key: float(np.mean([each[key] for each in draws])) for key in draws[0]}
                print(case.name, name, results[case.name][name], flush=True)
                output.write_text(json.dumps(results, indent=1))


def export(folder):
    """What the models learn from does not change their speed, so they learn from noise."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (make, _, finish) in ONE_CLASS.items():
        model = make().train()
        for _ in range(EXPORT_IMAGES):
            model(torch.randn(1, 3, 256, 256))
        finish(model)
        torch.onnx.export(model.eval(), (torch.randn(1, 3, 256, 256),), folder / f"{name}.onnx", dynamo=False)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    KCenterGreedy.update_distances = update_distances
    {"score": score, "export": export}[sys.argv[1]](*map(Path, sys.argv[2:4]), *sys.argv[4:])

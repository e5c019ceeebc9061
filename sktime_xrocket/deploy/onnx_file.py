"""A model as an ONNX file, by torch's exporter."""

import json
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx import ModelProto, helper, numpy_helper
from onnxscript.optimizer import fold_constants, remove_unused_nodes
from torch import Tensor

from sktime_xrocket.backends.torch.counter import Counter
from sktime_xrocket.backends.torch.layers import Layer, Pooled
from sktime_xrocket.core.batch import standard_scores
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.deploy.model import XRocketModel
from sktime_xrocket.head.linear import RidgeHead

#: A runtime holds one case's comparisons at a dilation; this limits those of all.
MAX_COMPARISONS = 2**33
#: The comparisons in one batch of the file's cases. With fewer, starting the many
#: small operators takes up to half of a runtime's time.
BATCH_COMPARISONS = 2**24
#: A level this many times its channel's spread leaves float32 too few digits.
LARGEST_OFFSET = 2**14


class Unrolled(Layer):
    """A sorted plan's features as plain operations, for whole cases of one length."""

    def __init__(self, plan: Plan, length: int) -> None:
        super().__init__()
        self.precision = plan.precision
        self.counter = Counter(plan, torch.device("cpu"), fused=False)
        first, stop = (
            ends[None].astype(np.int32) for ends in plan.block_ranges(length)
        )
        self.hold(center=plan.center, scale=plan.scale, first=first, stop=stop)
        self.hold(used=np.flatnonzero(plan.used))

    def forward(self, x: Tensor) -> Tensor:
        """Return the features, or NaN for a case with a missing or infinite value."""
        z = standard_scores(torch, x, self.center, self.scale)
        z = z.to(getattr(torch, self.precision))
        # A graph cannot raise, and a comparison with NaN would pass for a plain "no".
        faults = (z.index_select(1, self.used) * 0).sum(dim=(1, 2)).float()
        return (
            self.counter(z, None, Pooled(self.first, self.stop, whole=True))
            + faults[:, None]
        )


def export(
    plan: Plan,
    head: RidgeHead,
    length: int,
    path: str | PathLike[str],
    about: dict[str, Any],
) -> Path:
    """Write one file that takes any number of cases, with ``about`` as its metadata."""
    if length * len(plan) > MAX_COMPARISONS:
        raise ValueError(
            f"{len(plan):,} features on {length:,} points are too many for an ONNX "
            "runtime's memory. Prune the model, or pass a shorter length."
        )
    plan, head = head.only_weighed(plan)
    model = XRocketModel(Unrolled(plan, length), head).eval()
    offset = (np.abs(plan.center) > LARGEST_OFFSET * plan.scale)[plan.used].any()
    dtype = torch.float64 if offset else torch.float32
    example = torch.zeros((2, len(plan.channels), length), dtype=dtype, device="cpu")
    program = torch.onnx.export(
        model,
        (example,),
        input_names=["batch"],
        output_names=["batch_scores"],
        dynamic_shapes=[{0: torch.export.Dim("in_batch")}],
        dynamo=True,
        optimize=False,
        verbose=False,
    )
    # The exporter's other rewrites take numbers near 0 or 1 for those.
    fold_constants(program.model)
    remove_unused_nodes(program.model)
    graph = program.model.graph
    # These hold stack traces, with this machine's paths, and would be most of the file.
    for owner in (graph, *graph, *graph.inputs, *graph.initializers.values()):
        owner.metadata_props.clear()
    for node in graph:
        for value in node.outputs:
            value.metadata_props.clear()
    whole = _in_batches(
        program.model_proto, max(BATCH_COMPARISONS // (length * len(plan)), 1)
    )
    helper.set_model_props(
        whole, {k: json.dumps(v, default=str) for k, v in about.items()}
    )
    Path(path).write_bytes(whole.SerializeToString())
    return Path(path)


def _in_batches(model: ModelProto, n_cases: int) -> ModelProto:
    """Run a model's graph on a few cases at a time, which bounds its memory."""
    body, node = model.graph, helper.make_node
    x, scores = deepcopy(body.input[0]), deepcopy(body.output[0])
    x.name, scores.name = "x", "scores"
    for own in (x, scores):
        own.type.tensor_type.shape.dim[0].dim_param = "n_cases"
    none = np.zeros([0, *(d.dim_value for d in scores.type.tensor_type.shape.dim[1:])])
    nodes = [
        node("SplitToSequence", ["x", "batch_size"], ["batches"]),
        node("SequenceMap", ["batches"], ["results"], body=body),
        # An empty sequence cannot be joined.
        node("SequenceInsert", ["results", "no_scores"], ["parts"]),
        node("ConcatFromSequence", ["parts"], ["scores"], axis=0),
    ]
    constants = {"batch_size": np.array(n_cases, np.int64), "no_scores": none}
    tensors = [
        numpy_helper.from_array(array, name) for name, array in constants.items()
    ]
    model.graph.CopyFrom(helper.make_graph(nodes, "xrocket", [x], [scores], tensors))
    return model

"""Times ViT-B/16 in f16 on the vulkan backend against eager PyTorch, on one CUDA card."""

import argparse
import tempfile
from pathlib import Path

import timm
import torch
from gpu import microseconds, setting
from program import Job, require_agreement
from tables import milliseconds, ratio, save, shape_text, table

SHAPE = (16, 3, 224, 224)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model = timm.create_model("vit_base_patch16_224").eval().half()
    x = torch.randn(SHAPE).half()
    with tempfile.TemporaryDirectory() as folder:
        torch.export.save(torch.export.export(model, (x,)), program := Path(folder, "vit.pt2"))
        job = Job(Path(folder), program, {"x": x.numpy()}, ["--backend", "vulkan"])
        model, x = model.cuda(), x.cuda()
        require_agreement("ViT-B/16", job.outputs(), [model(x).cpu().numpy()], 1e-2)
        ours = job.bench("--runs", 50)["median_us"]
    row = {"expander": ours, "eager": microseconds(lambda: model(x))}
    line = ["ViT-B/16", shape_text(SHAPE), milliseconds([row]), ratio(row, "eager")]
    print(text := table(["Model", "Input", "ms", "PyTorch eager"], [line]))
    save("vision_transformer", setting(), text)


if __name__ == "__main__":
    main()

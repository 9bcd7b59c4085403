"""Generates text from a decoder's plan, whose cache of keys and values stays on the device.

    expander compile smollm_int4/model.onnx -o smollm.xplan --state auto
    python generate.py smollm.xplan tokenizer.json "The capital of France is"

The decoder takes input_ids, attention_mask and perhaps position_ids, and its first output is the
logits. Needs the package `tokenizers`.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from itertools import islice

import expander
import numpy as np
from tokenizers import Tokenizer


def greedy_tokens(plan: expander.Plan, prompt: list[int], room: int) -> Iterator[int]:
    decoder = plan.instance(reserve=room)
    fresh, seen = prompt, 0
    while True:
        total = seen + len(fresh)
        offered = {
            "input_ids": np.array([fresh]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(seen, total)[None],
        }
        logits = decoder(**{each.name: offered[each.name] for each in plan.inputs})[0]
        fresh, seen = [int(logits[0, -1].argmax())], total
        yield fresh[0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Generates text from a decoder's plan.")
    parser.add_argument("plan")
    parser.add_argument("tokenizer")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64)
    args = parser.parse_args()

    tokenizer = Tokenizer.from_file(args.tokenizer)
    prompt = tokenizer.encode(args.prompt).ids
    plan = expander.load_plan(args.plan)
    start = time.perf_counter()
    tokens = list(islice(greedy_tokens(plan, prompt, len(prompt) + args.tokens), args.tokens))
    seconds = time.perf_counter() - start
    print(tokenizer.decode(prompt + tokens))
    print(f"{len(tokens) / seconds:.1f} tokens a second", file=sys.stderr)


if __name__ == "__main__":
    main()

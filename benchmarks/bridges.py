"""Compare the policies on a generated web whose topic lies behind off-topic pages.

The model is trained on one web and crawls others of the same kind.

    python benchmarks/bridges.py
"""

import argparse
import asyncio
import json
import tempfile
from pathlib import Path
from statistics import mean, stdev

from linkscent.api import GeneratedWeb, load_model, train
from linkscent.evaluate.harvest import harvest


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spec", default="bridges")
    parser.add_argument("--webs", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = (json.dumps({"url": page.url, "html": page.body.decode()}) for page in GeneratedWeb(args.spec, seed=0))
        Path(scratch, "web.jsonl").write_text("\n".join(rows))
        await train(Path(scratch, "web.jsonl"), out=Path(scratch, "model"))
        model = await load_model(Path(scratch, "model"))
    for policy in ("breadth", "greedy", "default", "mdp"):
        found = []
        for seed in range(1, args.webs + 1):
            web = GeneratedWeb(args.spec, seed)
            run = await harvest(
                web.transport(), web.spec.phrase, [web.start_url], web.is_on_topic, model=model, policy=policy
            )
            found.append(run.found)
        print(f"{policy:8} {mean(found):5.1f} +- {stdev(found) / len(found) ** 0.5:.1f}  {found}")


if __name__ == "__main__":
    asyncio.run(main())

"""Commands that measure: simulate and evaluate."""

import json
import tempfile
from pathlib import Path
from statistics import mean
from typing import Annotated

import typer

from ml_backend.cli.console import JsonOption, WorkspaceOption, progress_bars, say
from ml_backend.cli.importing import FormatOption, PatternOption
from ml_backend.core.plan import Learner
from ml_backend.core.strategies import STRATEGIES
from ml_backend.datasets.dataset import Options
from ml_backend.errors import ReidError
from ml_backend.settings import load_settings

DatasetArgument = Annotated[Path, typer.Argument(help="A labelled dataset.", show_default=False)]
ValidateOption = Annotated[
    bool,
    typer.Option("--validate", help="Score on a quarter of the training identities, not on the test split."),
]
SplitOption = Annotated[
    str | None, typer.Option(help="Of CUHK03's .mat: 1 to 20, `all` for the mean of those, or `new`. Default: 1.")
]


def simulate(
    path: DatasetArgument,
    out: Annotated[Path, typer.Option(help="The folder for the results. Give it again to resume.")],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    strategy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME...",
            help=f"One or more of {', '.join(STRATEGIES)}; `all` for each of those; `all-labels` for the "
            "fully labelled pool. Default: ahsm-plus and random.",
        ),
    ] = None,
    learner: Annotated[Learner, typer.Option(envvar="REID_LEARNER", help="`light` trains no network.")] = Learner.LIGHT,
    budget: Annotated[float, typer.Option(envvar="REID_BUDGET", help="The share of the pool to label.")] = 0.2,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Runs for each strategy.")] = 3,
    patience: Annotated[
        int | None, typer.Option(min=1, help="Cards read before answering “new person”. Default: all.")
    ] = None,
    error_rate: Annotated[float, typer.Option(min=0, max=1, help="The share of wrong answers.")] = 0,
    review: Annotated[
        bool | None, typer.Option(help="Mix in review questions. Default: on with --patience or --error-rate.")
    ] = None,
    round_share: Annotated[float | None, typer.Option(help="A round's share of the pool.")] = None,
    spread: Annotated[bool | None, typer.Option(help="Train on spread labels too. Default: on.")] = None,
    cluster: Annotated[bool | None, typer.Option(help="Train on clusters too. Default: on.")] = None,
    from_scratch: Annotated[
        bool | None, typer.Option("--from-scratch", help="Train from ImageNet weights every round.")
    ] = None,
    train_steps: Annotated[int | None, typer.Option(help="Training steps a round.")] = None,
    more_training: Annotated[
        int, typer.Option(min=0, help="After the last round, train on for this many rounds' worth, while that gains.")
    ] = 10,
    final_steps: Annotated[
        int | None, typer.Option(min=1, help="End with one more training, of this many steps.")
    ] = None,
    final_height: Annotated[int | None, typer.Option(help="The image height of that training.")] = None,
    score_at: Annotated[
        list[float] | None,
        typer.Option(min=0, max=1, help="Score only at this share and at the end. May be repeated."),
    ] = None,
    validate: ValidateOption = False,
    layout: FormatOption = None,
    pattern: PatternOption = None,
    split: SplitOption = None,
) -> None:
    """Run the labelling loop with a simulated annotator, and compare strategies."""
    from ml_backend.simulation.experiment import ALL_LABELS, Experiment, gather_splits
    from ml_backend.simulation.report import summary, write_report
    from ml_backend.simulation.splits import each_split

    # An option takes one value, so the names after the first arrive as arguments.
    named = [*(strategy or []), *(more or [])] or ["ahsm-plus", "random"]
    names = [each for name in named for each in (STRATEGIES if name == "all" else [name])]
    known = [*STRATEGIES, ALL_LABELS]
    if unknown := [name for name in names if name not in known]:
        raise ReidError(f"There is no strategy called {unknown[0]}. Choose from {', '.join(known)}.")
    if final_steps and learner is Learner.LIGHT:
        raise ReidError("--final-steps trains the network, so it needs --learner siamese.")
    if final_height and not final_steps:
        raise ReidError("--final-height needs --final-steps.")
    if review is None:
        review = bool(patience or error_rate)
    settings = load_settings(
        review_share=None if review else 0,
        learner=learner,
        budget=budget,
        round_share=round_share,
        spread=spread,
        cluster=cluster,
        from_scratch=from_scratch,
        train_steps=train_steps,
    )
    final = load_settings(train_steps=final_steps, image_height=final_height).model_options() if final_steps else None
    by_split = {}
    with progress_bars() as progress:
        for name, splits in each_split(path, Options(layout, pattern, split=split), validate, progress):
            say(f"Labelling from {len(splits.pool.images):,} crops, and scoring on {splits.description}.")
            folder = out / f"split-{name}" if split == "all" else out
            experiment = Experiment(
                splits, settings, patience, error_rate, score_at or [], final, more_training, folder, progress
            )
            by_split[name] = experiment.run(names, seeds)
    results = gather_splits(by_split, out) if split == "all" else by_split[split]
    write_report(results, out / "report.html")
    say(summary(results))
    say(f"Wrote {out / 'results.json'} and {out / 'report.html'}.")


def evaluate(
    path: DatasetArgument,
    workspace: WorkspaceOption = None,
    validate: ValidateOption = False,
    layout: FormatOption = None,
    pattern: PatternOption = None,
    split: SplitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score the workspace's published model: CMC and mAP, across cameras, without re-ranking."""
    from ml_backend.labelling.mending import index_of
    from ml_backend.simulation.scorer import Scorer
    from ml_backend.simulation.seen_crops import SeenCrops
    from ml_backend.simulation.splits import each_split
    from ml_backend.workspace.workspace import Workspace

    settings = load_settings(workspace=workspace)
    with Workspace.open(settings.workspace) as opened:
        published = opened.state.published
        if published is None:
            raise ReidError("This workspace has no model yet. Run `reid train` first.")
        version, index = opened.paths.version(published.model), index_of(opened, published, settings.plan())
        version.check_network()
        pool = [opened.paths.crops / file for file in opened.crops.files() if file]
        sources = {source.path for source in opened.crops.sources()}
    by_split = []
    with progress_bars() as progress:
        seen = SeenCrops(pool, sources, progress)
        for _, whole in each_split(path, Options(layout, pattern, split=split), validate, progress):
            splits = seen.left_out_of(whole, path)
            if left_out := len(whole.test.images) - len(splits.test.images):
                say(f"Left out {left_out:,} test crops, whose people have crops in this workspace's pool.", err=True)
            with tempfile.TemporaryDirectory() as cache:
                by_split.append(Scorer(splits, Path(cache), settings.device, progress).score(version, index.metric))
    scores = {name: mean(each[name] for each in by_split) for name in by_split[0]}
    if as_json:
        say(json.dumps({"model_version": published.model, **scores}))
    else:
        say(f"Model {published.model} on {splits.description}:")
        say("  ".join(f"{name} {100 * value:.1f}" for name, value in scores.items()))

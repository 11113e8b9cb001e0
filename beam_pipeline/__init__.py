"""The command line, the graph and its runners. Beam is imported only when a build starts."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

__all__ = ["build"]
Path = str | os.PathLike[str]


def build(
    inputs: Path | Iterable[Path],
    output: Path,
    *,
    config: Path | None = None,
    beam_arguments: Sequence[str] = (),
    **settings: Any,
) -> dict[str, Any]:
    """Does what `motionshards build` does, and returns the summary; docs/api.md lists its keys.

    An episode that fails is counted in the summary and does not raise. A wrong call raises UsageError before
    anything is written.

    Args:
        inputs: One input or several. Each is a dataset's root, an episode, a video, a glob or an @FILE.
        output: The dataset's folder, local or remote.
        config: A TOML file of settings. The keywords override it.
        beam_arguments: Beam's own options as they are typed, such as `["--runner=FlinkRunner"]`.
        **settings: The command's flags, such as `size=64, store="rgb,flow", workers=1`.
    """
    from beam_pipeline.config import settings_from
    from beam_pipeline.quiet import beam_silenced

    chosen, options = settings_from(settings, config)
    several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    with beam_silenced(unless=options.verbose):
        from beam_pipeline.building import run_build

        return run_build([os.fspath(each) for each in several], os.fspath(output), chosen, options, beam_arguments)

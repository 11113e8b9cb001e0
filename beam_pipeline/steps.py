"""The modules of `transforms/`, under a name that no file of the user's can take.

Training code often has a `transforms.py` of its own, which then answers `import transforms`, in the workers too.
So a build imports `transforms/deal.py` as `beam_pipeline.steps.deal`, and Beam sends the workers that name.
"""

from pathlib import Path

__path__ = [str(Path(__file__).parent.parent / "transforms")]

"""The engine: measuring, judging and reporting. No SQL, no web server, no torch.

`__init__.pyi` lists the public names. Each loads on first use, so that a command pays only for what it needs.
"""

import sys

import lazy_loader

from bench_core._aliases import Aliases

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
sys.meta_path.append(Aliases())

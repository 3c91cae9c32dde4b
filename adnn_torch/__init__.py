"""Neural features in hierarchical phrase-based translation.

`__init__.pyi` lists the public names. Each is imported on first use, as torch is slow to load.
"""

import lazy_loader as _lazy_loader

from adnn_torch.base.threads import let_idle_threads_sleep as _let_idle_threads_sleep
from adnn_torch.base.version import __version__ as __version__

_let_idle_threads_sleep()

__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)

"""Read a sweep: is there a double descent, and where does the error come from?"""

from ._bias_variance import bias_variance
from ._report import Verdict
from ._verdict import verdict

__all__ = ["Verdict", "bias_variance", "verdict"]

from .errors import CajoleError as CajoleError
from .errors import InputError as InputError
from .errors import SolverError as SolverError
from .version import __version__ as __version__

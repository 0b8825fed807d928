"""One subpackage for each kind of scheduler. Nothing outside them asks which it has."""

from cardhour.schedulers.host.client import Host
from cardhour.schedulers.interface import Scheduler
from cardhour.schedulers.lsf.client import Lsf
from cardhour.schedulers.slurm.client import Slurm

# In the order in which `cardhour init` looks for them.
SCHEDULERS: dict[str, type[Scheduler]] = {kind.dialect.name: kind for kind in (Slurm, Lsf, Host)}
DIALECTS = {name: kind.dialect for name, kind in SCHEDULERS.items()}
# Of the directives that people write. A plain host's are written only by Cardhour.
PEOPLES_PREFIXES = [dialect.prefix for dialect in DIALECTS.values() if dialect.commands]

"""The Redis store, which holds the truth. `keys.py` lists what is in it."""

from zoneinfo import ZoneInfo

from cardhour.settings import Settings
from cardhour.store.base import Database
from cardhour.store.batches import Batches
from cardhour.store.channels import Channels
from cardhour.store.clusters import Clusters
from cardhour.store.duties import Duties
from cardhour.store.events import Events
from cardhour.store.health import Health
from cardhour.store.jobs import Jobs
from cardhour.store.ledger import Ledger
from cardhour.store.tokens import Tokens
from cardhour.store.webhooks import Webhooks


class Store(Database):
    def __init__(self, url: str, zone: ZoneInfo) -> None:
        super().__init__(url, zone)
        self.batches = Batches(self)
        self.jobs = Jobs(self, self.batches)
        self.channels = Channels(self)
        self.clusters = Clusters(self)
        self.duties = Duties(self)
        self.events = Events(self)
        self.health = Health(self)
        self.ledger = Ledger(self)
        self.tokens = Tokens(self)
        self.webhooks = Webhooks(self)

    @classmethod
    def of(cls, settings: Settings) -> "Store":
        return cls(settings.redis_url, settings.zone)

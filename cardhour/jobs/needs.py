"""What a job uses on its cluster that is made once for many jobs. Each is written KIND:NAME."""

from enum import StrEnum


class Need(StrEnum):
    CODE = "code"
    ENVIRONMENT = "environment"

    def named(self, name: str) -> str:
        return f"{self}:{name}"


def kind_of(need: str) -> Need:
    return Need(need.partition(":")[0])


def name_of(need: str) -> str:
    return need.partition(":")[2]

"""Access tokens. Only their hashes are kept; they are random, so a fast hash will do."""

import hashlib
import secrets
import time
from enum import StrEnum

import msgspec
from msgspec import Struct

from cardhour.jobs import ids
from cardhour.jobs.model import Batch
from cardhour.store import keys, reading
from cardhour.store.base import Database


class Role(StrEnum):
    ADMIN = "admin"
    USER = "user"
    VIEWER = "viewer"


class Token(Struct, frozen=True, omit_defaults=True):
    id: str
    user: str
    role: Role
    created_at: float = 0
    name: str | None = None
    projects: tuple[str, ...] | None = None  # None for any

    def allows(self, project: str | None) -> bool:
        return self.projects is None or project in self.projects

    @property
    def sees_requests(self) -> bool:
        return self.role is not Role.VIEWER

    @property
    def sees_everything(self) -> bool:
        return self.role is Role.ADMIN and self.projects is None

    def sees(self, owner: str, project: str | None) -> bool:
        return (self.role is not Role.USER or owner == self.user) and self.allows(project)

    def sees_budget_of(self, owner: str) -> bool:
        return owner == self.user or (self.role is not Role.USER and self.projects is None)

    def sees_batch(self, batch: Batch) -> bool:
        return all(self.sees(batch.owner, project or None) for project in batch.projects)


def new_secret() -> str:
    return "ch_" + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._redis = database.redis

    def create(
        self, user: str, role: Role, name: str | None, projects: tuple[str, ...] | None
    ) -> tuple[Token, str]:
        now, secret = time.time(), new_secret()
        token = Token(ids.new(now), user, role, now, name, projects)
        self._redis.hset(keys.TOKENS, digest(secret), msgspec.json.encode(token))
        return token, secret

    def find(self, secret: str) -> Token | None:
        return reading.decode_or_none(Token, "a token", self._redis.hget(keys.TOKENS, digest(secret)))

    def all(self) -> list[Token]:
        return reading.decode_each(Token, (("a token", stored) for stored in self._redis.hvals(keys.TOKENS)))

    def revoke(self, token_id: str) -> bool:
        for hashed, stored in self._redis.hgetall(keys.TOKENS).items():
            token = reading.decode_or_none(Token, "a token", stored)
            if token and token.id == token_id:
                return bool(self._redis.hdel(keys.TOKENS, hashed))
        return False

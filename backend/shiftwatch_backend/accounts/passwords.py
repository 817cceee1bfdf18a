"""Passwords, and the limit on guessing them.

Guesses are counted in the database, so the limit holds across API processes and restarts.
"""

import threading
from datetime import timedelta

from fastapi import HTTPException
from pwdlib import PasswordHash
from sqlalchemy import delete, func, select

from shiftwatch_backend.accounts.tables import Guess, User
from shiftwatch_backend.accounts.tokens import digest
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.service import Service

GUESS_MEMORY = timedelta(minutes=10)
# The tightest limit is per address and name, so that one careless script locks nobody else out.
MAX_FROM_ADDRESS_FOR_NAME, MAX_FROM_ADDRESS, MAX_FOR_NAME = 5, 30, 50

_argon2 = PasswordHash.recommended()
_hashing = threading.Semaphore(2)  # Each hash takes 64 MiB and a core.


def hash_password(password: str) -> str:
    with _hashing:
        return _argon2.hash(password)


def verify(service: Service, name: str, password: str, address: str) -> User | None:
    """The user, if the password is theirs. Refuses with 429 after too many wrong guesses."""
    guess = Guess(name_digest=digest(name), address=address)
    same_name, same_address = Guess.name_digest == guess.name_digest, Guess.address == address
    # Committed before it is counted, so that simultaneous guesses see one another.
    with service.writing() as session:
        session.execute(delete(Guess).where(Guess.made_at < utcnow() - GUESS_MEMORY))
        session.add(guess)
    with service.reading() as session:
        too_many = session.scalar(
            select(
                (func.count().filter(same_name & same_address) > MAX_FROM_ADDRESS_FOR_NAME)
                | (func.count().filter(same_address) > MAX_FROM_ADDRESS)
                | (func.count().filter(same_name) > MAX_FOR_NAME)
            )
        )
        user = session.scalar(select(User).where(User.name == name))
    if too_many:
        with service.writing() as session:
            session.execute(delete(Guess).where(Guess.id == guess.id))
        raise HTTPException(
            429,
            f"Too many wrong passwords. Try again in {GUESS_MEMORY.seconds // 60} minutes.",
            headers={"Retry-After": str(GUESS_MEMORY.seconds)},
        )
    if not _matches(password, user.password_hash if user else None):
        return None
    with service.writing() as session:
        session.execute(delete(Guess).where(same_name, same_address))
    return user


def _matches(password: str, stored: str | None) -> bool:
    if stored is None:
        hash_password(password)  # An unknown name takes as long as a wrong password.
        return False
    with _hashing:
        return _argon2.verify(password, stored)

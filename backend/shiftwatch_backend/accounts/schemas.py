from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from shiftwatch_backend.accounts.roles import Role
from shiftwatch_backend.api.common import Label, Name, Time
from shiftwatch_backend.database.base import utcnow


def _for_a_person(role: Role) -> Role:
    if role is Role.UPLOADER:
        raise ValueError("Only a token can be an uploader. Choose viewer or above.")
    return role


PersonRole = Annotated[Role, AfterValidator(_for_a_person)]
Password = Annotated[str, Field(max_length=1000)]
NewPassword = Annotated[Password, Field(min_length=10)]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True)


class Credentials(Shape):
    name: Label
    password: Password


class PasswordChange(Shape):
    current_password: Password
    password: NewPassword


class Me(Shape):
    name: str
    role: Role
    monitors: list[str] | None = Field(description="The monitors of an upload token.")
    has_password: bool


class SignInMethods(Shape):
    oidc: bool


class NewUser(Shape):
    name: Name
    role: PersonRole
    password: NewPassword


class UserChange(Shape):
    role: PersonRole | None = None
    password: NewPassword | None = None


class UserOut(Shape):
    id: int
    name: str
    role: Role
    single_sign_on: bool
    created_at: datetime
    signed_in_at: datetime | None


class NewToken(Shape):
    name: Name = Field(description="Who or what uses it. The alarm log shows this name.")
    role: Role
    monitors: list[Name] | None = Field(
        default=None, max_length=1000, description="The only monitors that an uploader reaches."
    )
    expires_at: Time | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        self.monitors = sorted(set(self.monitors or ())) or None
        if self.role is Role.UPLOADER and not self.monitors:
            raise ValueError("An upload token is limited to named monitors. Give `monitors`.")
        if self.role is not Role.UPLOADER and self.monitors:
            raise ValueError("Only the role uploader can be limited to monitors.")
        if self.expires_at is not None and self.expires_at <= utcnow():
            raise ValueError("`expires_at` is in the past. Give a later time, or none.")
        return self


class TokenOut(Shape):
    id: int
    name: str
    role: Role
    monitors: list[str] | None
    created_at: datetime
    created_by: str
    expires_at: datetime | None
    used_at: datetime | None = Field(description="The last use, to the hour.")


class IssuedToken(TokenOut):
    token: str = Field(description="Shown only this once.")
    link: str | None = Field(description="Signs a browser in. Null for an upload token.")

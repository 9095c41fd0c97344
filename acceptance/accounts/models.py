import uuid
from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from acceptance.common import clock


class Role(models.TextChoices):
    """Each role may do all that the ones before it may."""

    VIEWER = "viewer"
    ENGINEER = "engineer"
    SIGNATORY = "signatory"
    ADMINISTRATOR = "administrator"

    @property
    def rank(self) -> int:
        return list(Role).index(self)


class People(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=(username or "").strip().lower())


class User(AbstractBaseUser):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    #: Always in lower case.
    email = models.EmailField("e-mail address", unique=True)
    name = models.CharField(max_length=200)
    #: Stands beside their name in what they sign.
    job_title = models.CharField(max_length=100, blank=True, default="")
    is_active = models.BooleanField(default=True)
    #: As `Asia/Almaty`. Empty until their browser has told it.
    time_zone = models.CharField(max_length=60, blank=True, default="")

    objects: ClassVar[People] = People()

    USERNAME_FIELD = EMAIL_FIELD = "email"
    REQUIRED_FIELDS = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def needs_second_factor(self) -> bool:
        return self.memberships.filter(organisation__requires_second_factor=True).exists()


class Organisation(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=200)
    #: For its certificates. The logo is a stored file, known by its SHA-256.
    legal_name = models.CharField(max_length=200, blank=True, default="")
    logo = models.CharField(max_length=64, blank=True, default="")
    requires_second_factor = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organisation", "user"], name="one_role")]

    def __str__(self) -> str:
        return f"{self.user} in {self.organisation}"


class Invitation(models.Model):
    """A link that works once: into an organisation, into a trial, or to set the portal up."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    secret_hash = models.CharField(max_length=64, unique=True)
    email = models.EmailField(blank=True)
    organisation = models.ForeignKey(
        Organisation, models.PROTECT, null=True, related_name="invitations"
    )
    role = models.CharField(max_length=20, choices=Role, default=Role.ADMINISTRATOR)
    #: The trial whose other party is invited.
    scope = models.UUIDField(null=True, db_index=True)
    invited_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    expires_at = models.DateTimeField()
    mailed_at = models.DateTimeField(null=True)
    #: When it was used or withdrawn.
    closed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.email

    @property
    def is_open(self) -> bool:
        return self.closed_at is None and self.expires_at > clock.now()


class Token(models.Model):
    """Lets a program act as an engineer of one party in one trial, or on an organisation's
    inspections. It can never sign."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    secret_hash = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=200)
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="tokens")
    #: The trial, or for inspections the organisation.
    scope = models.UUIDField(db_index=True)
    created_at = models.DateTimeField(default=clock.now)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

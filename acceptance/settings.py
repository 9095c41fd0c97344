"""Settings come from the environment. With none, everything lives in the data folder."""

import hashlib
import os
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote, urlsplit

import dj_database_url

from acceptance import environment

VERSION = version("rackproof")
DATA = environment.data_folder()
ASSETS = environment.ASSETS

_KEY_FILE = DATA / "secret-key"
SECRET_KEY = os.environ.get("RACKPROOF_SECRET_KEY") or (
    _KEY_FILE.read_text().strip() if _KEY_FILE.exists() else ""
)
DEBUG = False
#: Portals that share a Redis must not take each other's messages or counts.
INSTALLATION = f"rackproof-{hashlib.sha256(SECRET_KEY.encode()).hexdigest()[:8]}"
REDIS_URL = os.environ.get("REDIS_URL", "")

_PUBLIC = urlsplit(os.environ.get("RACKPROOF_URL", ""))
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += os.environ.get("RACKPROOF_ALLOWED_HOSTS", "").replace(",", " ").split()
PUBLIC_URL = f"{_PUBLIC.scheme}://{_PUBLIC.netloc}" if _PUBLIC.hostname else ""
if _PUBLIC.hostname:
    ALLOWED_HOSTS.append(_PUBLIC.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _PUBLIC.scheme == "https"
SECURE_HSTS_SECONDS = 365 * 86400 * SECURE_SSL_REDIRECT
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
# The portal speaks no TLS itself, so with https there is a proxy.
_PROXIES = environment.number("RACKPROOF_PROXIES", int(SECURE_SSL_REDIRECT), 0, 10)
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _PROXIES else None

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "acceptance.jobs",
    "acceptance.audit",
    "acceptance.accounts",
    "acceptance.notices",
    "acceptance.signing",
    "acceptance.trials",
    "acceptance.nodes",
    "acceptance.review",
    "acceptance.fleet",
    "acceptance.offers",
    "acceptance.inspections",
]
MIDDLEWARE = [
    "acceptance.monitoring.middleware.watch",
    "acceptance.common.middleware.content_security",
    "acceptance.common.middleware.note_serving",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "acceptance.common.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "acceptance.accounts.second_factor.Required",
    "acceptance.accounts.time_zone.in_readers_zone",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "acceptance.trials.reading.waiting.WaitForReading",
]
ROOT_URLCONF = "acceptance.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "acceptance.common.tags",
                "acceptance.common.burn_in_tags",
                "acceptance.common.components",
                "django.templatetags.static",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "acceptance.common.views.about_the_portal",
            ],
        },
    }
]
FORM_RENDERER = "acceptance.common.forms.Renderer"
CSRF_FAILURE_VIEW = "acceptance.common.views.stale_form"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

DATABASES: dict[str, Any] = {
    "default": dj_database_url.parse(url, conn_max_age=60, conn_health_checks=True)
    if (url := os.environ.get("DATABASE_URL"))
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": str(DATA / "rackproof.sqlite3")}
}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # IMMEDIATE takes the write lock first, so concurrent writers wait instead of failing.
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Counts of sign-in attempts, which must hold across processes and while Redis is down.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "rackproof_attempts",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

STORAGES: dict[str, dict[str, Any]] = {
    "default": {
        "BACKEND": "acceptance.common.storage.DurableStorage",
        "OPTIONS": {"location": DATA / "files"},
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if _s3 := os.environ.get("RACKPROOF_S3_URL"):
    STORAGES["default"] = environment.s3_storage(_s3)
FILE_UPLOAD_TEMP_DIR = DATA / "uploads"
DATA_UPLOAD_MAX_NUMBER_FILES = 1000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 10},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
LOGIN_URL = LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
PASSWORD_RESET_TIMEOUT = 3600
ALLAUTH_TRUSTED_PROXY_COUNT = _PROXIES
ACCOUNT_ADAPTER = "acceptance.accounts.signing_in.Accounts"
ACCOUNT_FORMS = {"login": "acceptance.accounts.signing_in.SignInForm"}
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = "Rackproof: "
ACCOUNT_SESSION_REMEMBER = ACCOUNT_REAUTHENTICATION_REQUIRED = True
MFA_ADAPTER = "acceptance.accounts.signing_in.SecondFactors"
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_ISSUER = "Rackproof"
MFA_TOTP_TOLERANCE = 1
SOCIALACCOUNT_ADAPTER = "acceptance.accounts.signing_in.Providers"
SOCIALACCOUNT_PROVIDERS = environment.identity_providers()
#: Empty without single sign-on.
OIDC_NAME = environment.provider_name()
#: Requests a minute, for each token or person.
API_RATE = environment.number("RACKPROOF_API_RATE", 6000, 1, 10**9)
AGENT_REPORT_SECONDS = environment.number("RACKPROOF_AGENT_INTERVAL", 10, 1, 300)
METRICS_TOKEN = os.environ.get("RACKPROOF_METRICS_TOKEN", "")
LANGUAGE_CODE = "en-gb"
TIME_ZONE = "UTC"

_MAIL = urlsplit(os.environ.get("EMAIL_URL", ""))
#: With no host, no e-mail is sent.
EMAIL_HOST = _MAIL.hostname or ""
EMAIL_USE_SSL, EMAIL_USE_TLS = _MAIL.scheme == "smtps", _MAIL.scheme == "smtp+tls"
EMAIL_PORT = _MAIL.port or (465 if EMAIL_USE_SSL else 587 if EMAIL_USE_TLS else 25)
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = unquote(_MAIL.username or ""), unquote(_MAIL.password or "")
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = os.environ.get("RACKPROOF_EMAIL_FROM") or (
    f"rackproof@{_PUBLIC.hostname or 'localhost'}"
)
#: Private networks that webhooks may reach.
WEBHOOK_NETWORKS = os.environ.get("RACKPROOF_WEBHOOK_NETWORKS", "").replace(",", " ").split()
SEAL_PKCS12 = os.environ.get("RACKPROOF_SEAL_P12", "")
SEAL_PASSWORD = os.environ.get("RACKPROOF_SEAL_PASSWORD", "")
TIMESTAMP_URL = os.environ.get("RACKPROOF_TIMESTAMP_URL", "")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "acceptance.accounts.api.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["acceptance.accounts.api.Permitted"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "acceptance.common.api.handle_exception",
    "DEFAULT_THROTTLE_CLASSES": ["acceptance.accounts.api.Throttle"],
    "NUM_PROXIES": _PROXIES,
    "PAGE_SIZE": 100,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Rackproof API",
    "DESCRIPTION": (
        "Send `Authorization: Bearer TOKEN`, with a token from the trial's Access page or, for "
        "inspections, from the organisation's Inspections page."
    ),
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "SCHEMA_PATH_PREFIX": "/api/v1",
}

#: Jobs are enqueued by name, so a lower app can ask for a higher one's work.
JOBS = {
    "evaluate": "acceptance.trials.verdicts.evaluation.evaluate",
    "announce_identities": "acceptance.trials.verdicts.identities.announce_identities",
    "read_runs": "acceptance.trials.reading.batches.read_runs",
    "join_transfer": "acceptance.trials.storing.transfers.join_transfer",
    "examine_files": "acceptance.trials.storing.examining.examine_files",
    "import_runs": "acceptance.trials.storing.imports.job.import_runs",
    "import_many_runs": "acceptance.trials.storing.imports.job.import_runs",
    "release_files": "acceptance.trials.storing.files.release_due_files",
    "salvage_parts": "acceptance.nodes.services.closing.salvage_parts",
    "read_wanted_runs": "acceptance.trials.reading.studies.read_wanted_runs",
    "try_draft": "acceptance.editor.dry_runs.try_draft",
    "keep_inventory": "acceptance.trials.inventories.keep_inventory",
    "compare_packing_lists": "acceptance.review.services.comparisons.compare_packing_lists",
    "update_findings": "acceptance.review.services.findings.update_findings",
    "judge_retests": "acceptance.review.services.retests.judge_retests",
    "index_cards": "acceptance.review.services.cards.index_cards",
    "send_reminders": "acceptance.review.services.reminders.send_reminders",
    "check_packing": "acceptance.review.archives.packing.check_packing",
    "make_draft": "acceptance.review.reports.drafts.make_draft",
    "propose_requested": "acceptance.review.services.proposal_requests.propose_requested",
    "send_news": "acceptance.review.services.news.send_news",
    "deliver_notice": "acceptance.notices.delivery.deliver",
    "keep_results": "acceptance.fleet.services.results.keep_results",
    "keep_workload": "acceptance.trials.workloads.keep_workload",
    "survey_fleet": "acceptance.fleet.services.surveys.survey_fleet",
    "keep_schedules": "acceptance.fleet.services.schedules.keep_schedules",
    "inspect_delivery": "acceptance.inspections.inspecting.inspect_delivery",
    "make_trial": "acceptance.inspections.trial_making.make_trial",
    "issue_report": "acceptance.review.reports.issuing.issue_report",
    "check_chain": "acceptance.audit.checking.check_chain",
    "apply_retention": "acceptance.retention.retention.apply_retention",
}
#: Jobs that no verdict may wait behind. All others go to `verdicts`.
QUEUES = {
    "reading": ("read_runs", "read_wanted_runs", "try_draft"),
    "reports": (
        *("make_draft", "propose_requested"),
        "import_many_runs",
        *("issue_report", "check_packing", "keep_results", "survey_fleet"),
        *("index_cards", "deliver_notice", "apply_retention", "inspect_delivery", "make_trial"),
        *("keep_workload", "check_chain"),
        *("keep_inventory", "compare_packing_lists"),
        *("send_news", "join_transfer", "announce_identities"),
    ),
}
CELERY_BROKER_URL = REDIS_URL or "localhost"
CELERY_BROKER_TRANSPORT = None if REDIS_URL else "acceptance.jobs.folder_broker:Transport"
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = (
    # Job rows already survive a lost message. An emulated acknowledgement that fails while Redis
    # is down keeps its prefetch slot for good, and two of those stop a worker.
    {"socket_connect_timeout": 2, "max_retries": 0, "ack_emulation": False}
    if REDIS_URL
    else {"folder": str(DATA / "queue")}
)
CELERY_TASK_DEFAULT_QUEUE = f"{INSTALLATION}-verdicts"
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BEAT_SCHEDULE = {
    "sweep": {"task": "rackproof.sweep", "schedule": 10.0, "options": {"expires": 10}},
    "remind": {"task": "rackproof.enqueue", "schedule": 60.0, "args": ["send_reminders"]},
    "rounds": {"task": "rackproof.enqueue", "schedule": 20.0, "args": ["keep_schedules"]},
    "retention": {"task": "rackproof.enqueue", "schedule": 3600.0, "args": ["apply_retention"]},
}

_IN_JSON = os.environ.get("RACKPROOF_LOG") == "json"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "format": "%(levelname)s %(name)s %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": "time",
        },
    },
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "json" if _IN_JSON else "plain"}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "acceptance": {"level": "INFO" if _IN_JSON else "WARNING"},
        "django.request": {"level": "ERROR"},
        "fontTools": {"level": "ERROR"},
    },
}

"""The web application, for gunicorn."""

from django.core.wsgi import get_wsgi_application

from acceptance.environment import configure

configure()
application = get_wsgi_application()

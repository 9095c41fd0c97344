#!/usr/bin/env python
"""Django's own commands, for development. Users run `rackproof`."""

import sys

from django.core.management import execute_from_command_line

from acceptance.environment import configure

if __name__ == "__main__":
    configure()
    execute_from_command_line(sys.argv)

import sys

from rackproof_agent.cli import main

sys.exit(main())

"""`python -m negotiator`."""

from negotiator.cli.main import main

main()
